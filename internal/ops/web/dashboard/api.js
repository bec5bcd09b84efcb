// What the page asks its node.

import { colours } from './format.js';

// The node gives up on the controller after this, and the page on the node after silenceMs.
const timeout = '3s';
const silenceMs = 8000;

// Refusal is the node's own answer that it cannot serve a request. Any other error is its silence.
export class Refusal extends Error {}

async function get(path, local = false) {
  const response = await fetch(`v1/${path}?timeout=${timeout}&local=${local}`, { signal: AbortSignal.timeout(silenceMs) });
  const body = await response.json();
  if (!response.ok) throw new Refusal(body.message);
  return body;
}

export const readReplicas = (shard) => get(`shards/${shard}/replicas`);

// readCluster falls back on the node's own copy of the layout, which it marks as local: that has
// no leaders, sizes or load, since shards report only to the controller's leader.
export async function readCluster() {
  const status = await get('status');
  const read = async (local) => {
    const [nodes, shards, operations] = await Promise.all(['nodes', 'shards', 'ops'].map((path) => get(path, local)));
    return { status, nodes, shards, operations, local, colours: colours(nodes), at: new Date() };
  };
  try {
    return await read(!status.controller.leader);
  } catch (error) {
    if (error instanceof Refusal) return read(true);
    throw error;
  }
}
