// The parts of the page that sum up the cluster.

import { bar, byID, el, show, table } from './dom.js';
import * as format from './format.js';

const maxBusiest = 6;
const maxOperations = 50;
const maxEndedOperations = 4;
// trendPoints is how many polls the small charts look back.
const trendPoints = 60;

export function showHealth({ status }) {
  const [tone, word] = status.full ? ['good', 'Healthy'] : status.healthy ? ['warn', 'Serving, with problems'] : ['bad', 'Not healthy'];
  show(byID('health'), el(`span.pill.${tone}`, word));
  show(byID('cluster'), `cluster ${status.cluster}`);
  show(byID('problems'), status.problems.map((text) => el(`li.${tone}`, text)), status.notes.map((text) => el('li', text)));
  byID('problems-panel').hidden = !byID('problems').children.length;
}

const trends = { reads_per_second: [], writes_per_second: [] };

export function showTotals({ status, shards, local }) {
  const total = (label, value, ...more) => el('div', el('span.faint', label), el('b', value), more);
  const calls = (label, field) => {
    if (local) return total(label, format.unknown);
    trends[field] = [...trends[field], format.sum(shards, (shard) => shard[field])].slice(-trendPoints);
    return total(label, format.rate(trends[field].at(-1)), chart(trends[field]));
  };
  show(byID('totals'),
    total('Live nodes', el(status.live_nodes < status.nodes ? 'span.bad' : 'span', `${status.live_nodes} of ${status.nodes}`)),
    total('Controller', format.shardLink(1, status.controller.leader || el('span.bad', 'no leader'))),
    total('Shards', format.number(status.shards)),
    total('Data', local ? format.unknown : format.size(format.sum(shards, (shard) => shard.bytes))),
    calls('Reads a second', 'reads_per_second'),
    calls('Writes a second', 'writes_per_second'));
}

function chart(values) {
  const [svg, line] = ['svg', 'polyline'].map((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag));
  const top = Math.max(1, ...values);
  svg.setAttribute('viewBox', `0 -0.1 ${trendPoints + 8} 1.5`);
  svg.setAttribute('preserveAspectRatio', 'none');
  line.setAttribute('points', values.map((value, i) => `${trendPoints - values.length + i},${1 - value / top}`).join(' '));
  svg.append(line);
  return svg;
}

export function showNodes(cluster) {
  const top = format.most(cluster.nodes, (node) => node.leaders) || 1;
  const state = (node) => el(!node.live ? 'span.bad' : node.state === 'active' ? 'span.good' : 'span.warn',
    node.live ? node.state : node.state === 'active' ? 'down' : `down, ${node.state}`);
  show(byID('nodes'), table(['Node', 'State', '#Replicas', '#Leaders'], cluster.nodes.map((node) => [
    [format.node(node.name, cluster), el('span.faint', ` ${[node.address, node.zone].filter(Boolean).join(' · ')}`)],
    state(node),
    format.number(node.replicas),
    cluster.local ? format.unknown : [format.number(node.leaders), bar(node.leaders / top, cluster.colours.get(node.name))],
  ])));
}

// showBusiest puts shards with no leader first, since they report no load.
export function showBusiest(cluster) {
  const shards = cluster.local ? [] : cluster.shards
    .toSorted((a, b) => !b.leader - !a.leader || format.load(b) - format.load(a) || b.bytes - a.bytes)
    .slice(0, maxBusiest);
  byID('busiest').parentElement.hidden = !shards.length;
  show(byID('busiest'), table(['Shard', 'Space', 'Keys', 'Leader', '#Size', '#Reads/s', '#Writes/s'], shards.map((shard) => [
    format.shardLink(shard.id), shard.space, format.span(shard), format.leader(shard, cluster),
    format.size(shard.bytes), format.rate(shard.reads_per_second), format.rate(shard.writes_per_second),
  ])));
}

export function showOperations({ operations }) {
  const running = operations.filter((op) => op.state === 'running');
  const ended = operations.filter((op) => op.state !== 'running').slice(-maxEndedOperations).reverse();
  show(byID('operations'),
    [...running.slice(0, maxOperations), ...ended].map(operation),
    running.length > maxOperations && el('li.faint', `${format.number(running.length - maxOperations)} more are running: “shardctl ops” lists them.`),
    !operations.length && el('li.faint', 'There have been none.'));
}

function operation(op) {
  const running = op.state === 'running';
  const outcome = running ? el('span', op.steps ? `${op.steps_done} of ${op.steps}` : 'running') :
    op.state === 'done' ? el('span.good', `done in ${format.duration(new Date(op.ended) - new Date(op.started))}`) : el('span.bad', op.state);
  return el('li',
    el('div.heading', el('h3', op.shard ? format.shardLink(op.shard, op.kind) : op.kind),
      el('span.faint', `#${op.op} · ${new Date(op.started).toLocaleTimeString()}`), outcome),
    el('p', op.plan, op.reason ? el('span.faint', ` · ${op.reason}`) : null),
    op.error ? el('p.bad', op.error) : running && [el('p.faint', op.step), bar(op.steps ? op.steps_done / op.steps : 0)]);
}
