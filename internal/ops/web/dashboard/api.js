// What the page asks its node.

import { colours } from './format.js';

// The node gives up on the controller after this, and the page on the node after silenceMs.
const timeout = '3s';
const silenceMs = 8000;

// Refusal is the node's own answer that it cannot serve a request. Any other error is its silence.
export class Refusal extends Error {
  constructor({ message, code }) {
    super(message);
    this.code = code;
  }
}

// request is the page's only way to the node, and sends nothing but GET.
async function request(path, query = '', signal = AbortSignal.timeout(silenceMs)) {
  const response = await fetch(`v1/${path}?timeout=${timeout}${query}`, { signal });
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

const get = async (path, local = false) => (await request(path, `&local=${local}`)).json();

// settled turns a failure into an answer that has only an error, so that one part of the page can fail alone.
export async function settled(answer) {
  try {
    return await answer;
  } catch (error) {
    return { error: error instanceof Refusal ? error : new Error('The node does not answer.') };
  }
}

export const readReplicas = (shard) => get(`shards/${shard}/replicas`);
export const readCalls = async () => ({ calls: await get('calls') });
export const readBars = async () => ({ bars: await get('barred') });

export async function readMessages() {
  const response = await request('messages');
  return { messages: await response.json(), more: response.headers.get('Shardd-More') === 'true' };
}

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

// parseExactly keeps the digits of an integer that a double cannot hold, where the browser allows that.
function parseExactly(text) {
  return JSON.parse(text, (_, value, { source } = {}) =>
    (Number.isInteger(value) && !Number.isSafeInteger(value) && source ? JSON.rawJSON(source) : value));
}

// maxFields bounds the values and rows that the page shows of one key.
const maxFields = 100;
const inSpace = ({ space }, route) => `spaces/${encodeURIComponent(space)}/${route}`;

export async function readKey(key) {
  const response = await request(inSpace(key, 'inspect'), `&key=${key.escaped}&limit=${maxFields}`);
  return parseExactly(await response.text());
}

// readChanges yields a key's server-sent events up to the present. EventSource would not say why it is refused.
export async function* readChanges(key, from, signal) {
  const response = await request(inSpace(key, 'changes'), `&key=${key.escaped}&from=${encodeURIComponent(from)}`,
    AbortSignal.any([signal, AbortSignal.timeout(4 * silenceMs)]));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = ''; ;) {
      const { value, done } = await reader.read();
      if (done) throw new Error('The feed broke off.');
      const whole = (rest + value).split('\n\n');
      rest = whole.pop();
      for (const text of whole) {
        const { event: name, id, data } = Object.fromEntries(text.split('\n').map((line) => /^(\w*): ?(.*)$/s.exec(line).slice(1)));
        if (name === 'error') throw new Refusal(JSON.parse(data));
        if (data) yield { name, id, data: parseExactly(data), length: data.length };
        if (name === 'end') return;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
