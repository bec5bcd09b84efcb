// The chosen shard, and its replicas as each one's own node reports them.

import { byID, el, link, show, table } from './dom.js';
import * as format from './format.js';

const controllerID = 1;

export function showShard(cluster, chosen) {
  if (!chosen) {
    show(byID('shard'), el('h2', 'Replicas'), el('p.faint', 'Choose a shard to see its replicas, their terms and their lag.'));
    return;
  }
  const shard = cluster.shards.find(({ id }) => id === chosen.id);
  show(byID('shard'),
    el('div.heading', el('h2', `Shard ${chosen.id}`, chosen.id === controllerID && ', the controller'), link('#none', 'Close')),
    shard && facts(shard, cluster),
    chosen.error ? el('p.bad', chosen.error) : chosen.replicas ? replicas(chosen.replicas, cluster) : el('p.faint', 'Asking its replicas…'));
}

function facts(shard, cluster) {
  const fact = (name, ...value) => [el('dt', name), el('dd', value)];
  return el('dl',
    fact('Space', shard.space, el('span.faint', ` · epoch ${shard.epoch}`, shard.pinned && ' · pinned')),
    fact('Keys', format.span(shard)),
    !cluster.local && fact('Load', `${format.size(shard.bytes)} · ${format.rate(shard.reads_per_second)} reads/s · ${format.rate(shard.writes_per_second)} writes/s`),
    ('hot_key' in shard || 'hot_key_base64' in shard) && fact('Hot key', format.keyLink(shard.space, shard, 'hot_key')));
}

// A replica's lag is the entries that some replica knows to be committed, and it has not applied.
function replicas(list, cluster) {
  const commit = format.most(list, (replica) => replica.commit);
  const term = format.most(list, (replica) => replica.term);
  const row = (replica) => {
    const name = format.node(replica.node, cluster);
    if (replica.role === 'unreachable') return [name, el('span.bad', replica.role), ...Array(4).fill(format.unknown)];
    return [
      name, el(replica.role === 'leader' ? 'b' : 'span', replica.role),
      el(replica.term < term ? 'span.warn' : 'span', format.number(replica.term)),
      format.number(replica.last), format.number(replica.commit), format.number(commit - replica.applied),
    ];
  };
  return [
    el('div.scroll', table(['Node', 'Role', '#Term', '#Last', '#Commit', '#Lag'], list.map(row))),
    list.filter((replica) => replica.problem).map((replica) => el('p.warn', `${replica.node}: ${replica.problem}`)),
  ];
}
