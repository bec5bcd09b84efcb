// Polls the node and keeps the page up to date.

import { readBars, readCalls, readCluster, readMessages, readReplicas, Refusal, settled } from './api.js';
import { byID, el, show } from './dom.js';
import { chooseKey, lookUp, suggestSpaces } from './key.js';
import { showCalls } from './machines.js';
import { showSpaces } from './map.js';
import { showBusiest, showHealth, showNodes, showOperations, showTotals } from './panels.js';
import { showShard } from './shard.js';
import { showBars, showMessages } from './trouble.js';

const pollMs = 1000;
// Listing shards costs the controller time, so a large cluster is asked less often.
const shardsPerPollMs = 2.5;
// Listing messages wakes every shard, so it is done less often still, and only while there may be some.
const minMessagesPollMs = 5000;
const messagesPollMsPerShard = 30;

let cluster = null;
// limited is set if the page's certificate is limited to some spaces.
let limited = false;
// chosen is the shard that the address names, with what is known of its replicas.
let chosen = null;

// poll runs step for as long as the page is in view. step returns how long to wait.
async function poll(step) {
  for (;;) {
    const wait = document.hidden && cluster ? pollMs : await step();
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

async function refreshCluster() {
  try {
    cluster = await readCluster();
  } catch (error) {
    showOutage(error);
    return pollMs;
  }
  Object.assign(document.querySelector('main'), { hidden: false, className: '' });
  show(byID('notices'), cluster.local && el('p.notice.warn',
    'The controller cannot be reached, so this is the layout as this node last knew it, without leaders, sizes or load. ',
    'Shards may still be serving: choose one to ask its replicas.'));
  for (const part of [showHealth, showTotals, showNodes, showBusiest, showOperations, suggestSpaces]) part(cluster);
  showChoice();
  return Math.max(pollMs, cluster.shards.length / shardsPerPollMs);
}

function showOutage(error) {
  const refused = error instanceof Refusal;
  document.querySelector('main').className = 'stale';
  show(byID('health'), el('span.pill.bad', refused ? 'Unavailable' : 'No answer'));
  const others = cluster?.nodes.slice(0, 9).map((node) => node.name).join(', ');
  show(byID('notices'), el('p.notice.bad',
    refused ? `The node says: ${error.message}. ` : `The node at ${location.host} does not answer. `,
    'The page keeps trying.',
    cluster && ` Below is the cluster as of ${cluster.at.toLocaleTimeString()}; another of its nodes (${others}) may know more.`));
}

async function refreshReplicas() {
  const asked = chosen;
  if (asked) {
    try {
      Object.assign(asked, { replicas: await readReplicas(asked.id), error: null });
    } catch (error) {
      asked.error = error instanceof Refusal ? error.message : 'The node does not answer.';
    }
    if (cluster) showShard(cluster, chosen);
  }
  return pollMs;
}

async function refreshCalls() {
  if (!cluster) return 0.1 * pollMs;
  const [calls, bars] = await Promise.all([limited ? null : settled(readCalls()), settled(readBars())]);
  if (calls) {
    limited = calls.error?.code === 'denied';
    showCalls(calls);
  }
  showBars(bars);
  return 2 * pollMs;
}

// The status has a note for any message that is overdue or has failed, but not for a limited certificate.
async function refreshMessages() {
  if (!cluster) return 0.1 * pollMs;
  if (!limited && !cluster.local && !cluster.status.notes.some((note) => note.includes('shardctl messages'))) {
    showMessages({ messages: [] });
    return pollMs;
  }
  showMessages(await settled(readMessages()));
  return Math.max(minMessagesPollMs, cluster.status.shards * messagesPollMsPerShard);
}

function showChoice() {
  if (!cluster) return;
  showSpaces(cluster, byID('filter').value.trim().toLowerCase(), chosen?.id);
  showShard(cluster, chosen);
}

function choose() {
  const id = /^#shard=(\d{1,15})$/.exec(location.hash)?.[1];
  chosen = id ? { id: Number(id), replicas: null, error: null } : null;
  showChoice();
  if (chosen) byID('shard').scrollIntoView({ block: 'nearest' });
}

addEventListener('hashchange', () => {
  chooseKey();
  if (/^#(key=|no-key)/.test(location.hash)) return;
  choose();
  refreshReplicas();
});
addEventListener('resize', showChoice);
byID('filter').addEventListener('input', showChoice);
byID('filter').addEventListener('keydown', ({ key, target }) => {
  if (key === 'Enter' && /^\d+$/.test(target.value.trim())) location.hash = `shard=${target.value.trim()}`;
});
byID('key-form').addEventListener('submit', (event) => {
  event.preventDefault();
  lookUp();
});
choose();
chooseKey();
poll(refreshCluster);
poll(refreshReplicas);
poll(refreshCalls);
poll(refreshMessages);
