// How figures, keys and nodes are written.

import { el, link } from './dom.js';

// A key may have thousands of bytes. shardctl prints it whole.
const maxKeyLength = 96;
const maxTextLength = 2000;
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const unknown = '–';
export const number = (n) => whole.format(n);
export const rate = (n) => compact.format(Math.round(n));
export const fineRate = (n) => (n > 0 && n < 10 ? Math.max(n, 0.1).toFixed(1) : rate(n));
export const latency = (seconds) => (seconds < 0.01 ? `${(1000 * seconds).toFixed(2)} ms` : duration(1000 * seconds));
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

// time leaves the date out if it is today's.
export function time(written) {
  const at = new Date(written);
  return at.toDateString() === new Date().toDateString() ? at.toLocaleTimeString() : at.toLocaleString();
}

const hex = (char, digits) => char.codePointAt(0).toString(16).padStart(digits, '0');

const shortened = (string, length) => (string.length > length ? `${string.slice(0, length)}…` : string);

// printable has escapes for what is invisible or reorders text.
export const printable = (string) => string.replace(/\p{C}/gu, (char) => `\\u{${hex(char, 2)}}`);

// text shows what a user wrote, such as an error or a value, which may have megabytes.
export const text = (string) => printable(shortened(string, maxTextLength));

// lines is text for indented JSON, whose own line breaks stay.
export const lines = (string) => shortened(string, 4 * maxTextLength).split('\n').map(printable).join('\n');

// key shows a field or its _base64 twin.
export function key(object, field) {
  const written = field in object ? printable(object[field]) :
    atob(object[`${field}_base64`]).replace(/[^ -~]/g, (char) => `\\x${hex(char, 2)}`);
  return el('span.key.mono', shortened(written, maxKeyLength));
}

// escapedKey returns the same as a part of a URL, which can hold any bytes.
export function escapedKey(object, field) {
  return field in object ? encodeURIComponent(object[field].toWellFormed()) :
    atob(object[`${field}_base64`]).replace(/[^a-z0-9]/gi, (char) => `%${hex(char, 2)}`);
}

// unescaped leaves the escapes in place if they are not those of UTF-8.
export function unescaped(escaped) {
  try {
    return decodeURIComponent(escaped);
  } catch {
    return escaped;
  }
}

export const keyAddress = (space, escaped) => `#key=${encodeURIComponent(space)}/${escaped}`;

export function keyLink(space, object, field = 'key') {
  return link(keyAddress(space, escapedKey(object, field)), el('span.mono', `${space}/`), key(object, field));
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
