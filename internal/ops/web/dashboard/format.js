// How figures, keys and nodes are written.

import { el, link } from './dom.js';

// A key may have thousands of bytes. shardctl prints it whole.
const maxKeyLength = 96;
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const unknown = '–';
export const number = (n) => whole.format(n);
export const rate = (n) => compact.format(Math.round(n));
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const load = (shard) => shard.reads_per_second + shard.writes_per_second;
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
export const most = (items, of) => items.reduce((top, item) => Math.max(top, of(item)), 0);

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 5);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${' KMGTP'[power]}iB` : `${bytes} B`;
}

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.round(ms / 60_000)} min`;
}

const hex = (char, digits) => char.codePointAt(0).toString(16).padStart(digits, '0');

// key shows a field or its _base64 twin, with escapes for what is invisible or reorders text.
export function key(object, field) {
  const text = object[field]?.replace(/\p{C}/gu, (char) => `\\u{${hex(char, 2)}}`) ??
    atob(object[`${field}_base64`]).replace(/[^ -~]/g, (char) => `\\x${hex(char, 2)}`);
  return el('span.key.mono', text.length > maxKeyLength ? `${text.slice(0, maxKeyLength)}…` : text);
}

export function span(shard) {
  const bound = (field) => (shard[field] === '' ? el('span.faint', field) : key(shard, field));
  return [bound('start'), el('span.faint', ' → '), bound('end')];
}

export const shardLink = (id, text = id) => link(`#shard=${id}`, text);

// Red is kept for shards that have no leader.
const palette = ['#4fa8ff', '#3ed6a4', '#f5b94d', '#b48cff', '#4ddbe8', '#f58fd0', '#b5d95a', '#7f8cff', '#d9a47f'];

// colours gives each node's name a colour.
export function colours(nodes) {
  return new Map(nodes.map((node, i) => [node.name, palette[i] ?? `hsl(${40 + (i * 107) % 280} 65% 68%)`]));
}

export function node(name, cluster) {
  const dot = el('span.dot');
  dot.style.background = cluster.colours.get(name) ?? '';
  return [dot, name];
}

export function leader(shard, cluster) {
  if (shard.leader) return node(shard.leader, cluster);
  return cluster.local ? unknown : el('span.bad', 'no leader');
}
