// One key: its fields, what is kept beside them, and its recent changes.

import { readKey, settled } from './api.js';
import { byID, el, link, show } from './dom.js';
import { RecentChanges } from './feed.js';
import * as format from './format.js';

// The names of further spaces must be typed in full.
const maxSuggestions = 200;
const pollMs = 2000;

// chosen is the key that the address names, with what is known of it.
let chosen = null;

export function suggestSpaces({ shards }) {
  const names = [...new Set(shards.map((shard) => shard.space))].slice(0, maxSuggestions);
  show(byID('space-names'), names.map((value) => Object.assign(el('option'), { value })));
}

// lookUp puts the form's key in the address. The key is taken as it is typed, since a space may be part of it.
export function lookUp() {
  location.hash = format.keyAddress(byID('key-space').value.trim(), format.escapedKey({ key: byID('key-name').value }, 'key'));
}

// chooseKey follows the address, if that is about a key.
export function chooseKey() {
  const [, space, escaped] = /^#key=([^/]+)\/(.*)$/s.exec(location.hash) ?? [];
  if (!space && location.hash !== '#no-key') return;
  chosen?.closing.abort();
  chosen = null;
  if (space) {
    const key = { space: format.unescaped(space), escaped: escaped.replace(/[&;+]/g, encodeURIComponent) };
    chosen = { key, feed: new RecentChanges(key), closing: new AbortController() };
    byID('key-space').value = key.space;
    byID('key-name').value = format.unescaped(escaped);
    byID('lookup').scrollIntoView({ block: 'nearest' });
    follow(chosen);
  }
  showKey();
}

// follow keeps a key up to date until another is chosen.
async function follow(asked) {
  const { signal } = asked.closing;
  while (!signal.aborted) {
    if (!document.hidden || !asked.stored) {
      asked.stored = await settled(readKey(asked.key));
      showKey();
      asked.history = await settled(asked.feed.refresh(signal).then(() => ({})));
      showKey();
    }
    await new Promise((resolve) => setTimeout(resolve, pollMs));
  }
}

function showKey() {
  if (!chosen) {
    show(byID('key'));
    return;
  }
  const { stored, history, feed } = chosen;
  const close = link('#no-key', 'Close');
  if (!stored || stored.error) {
    show(byID('key'), el('div.heading', stored ? el('p.bad', format.text(stored.error.message)) : el('p.faint', 'Asking its shard…'), close));
    return;
  }
  show(byID('key'),
    el('div', el('div.heading', el('h3', 'Fields of ', format.key(stored, 'key')), stored.revision > 0 && el('span.faint', `revision ${stored.revision}`)),
      el('div.scroll', fields(stored), beside(stored))),
    el('div', el('div.heading', el('h3', 'Recent changes'), close), changes(feed, history)));
}

const json = (value, indent) => el('span.value.mono', format.lines(JSON.stringify(value, null, indent)));
const fact = (name, ...value) => [el('dt', name), el('dd', value)];

function fields(stored) {
  if (!stored.revision) return el('p.faint', 'The key has no fields.');
  return [
    stored.next && el('p.warn', 'These are only its first values and rows: “shardctl inspect” shows the rest.'),
    el('dl', Object.entries(stored.fields).map(([name, value]) => fact(format.printable(name), json(value, 2)))),
  ];
}

function beside({ timers, lock, outbox, abridged }) {
  return el('dl',
    Object.entries(timers).map(([name, due]) => fact('Timer', `${format.printable(name)}, due ${format.time(due)}`)),
    lock && fact('Lock', `held by a transaction since ${format.time(lock.since)}`, lock.writes && ', with changes waiting'),
    outbox.map((m) => fact('Message', `${format.printable(m.operation)} to `, format.keyLink(m.to.space, m.to), `, ${m.state}`)),
    abridged && fact('', el('span.faint', 'Some of its messages or idempotency keys are left out.')));
}

function changes(feed, history) {
  if (history?.error?.code === 'changes_not_kept') return el('p.faint', format.text(history.error.message));
  return el('ul',
    !history && el('li.faint', 'Reading them…'),
    history?.error && el('li.bad', format.text(history.error.message)),
    feed.changes.map(change),
    feed.skipped ? el('li.warn', 'The key has too many earlier changes to read here: “shardctl changes” has them.') :
      history && !history.error && !feed.changes.length && el('li.faint', 'The space has kept none.'));
}

function change(c) {
  const part = (word, members) => Object.keys(members).length > 0 && el('p', el('span.faint', word, ' '), json(members));
  return el('li',
    el('div.heading', el('h3', format.printable(c.operation)), el('span.faint', `revision ${c.revision}`), el('span.faint', format.time(c.time))),
    c.deleted ? el('p.warn', 'deleted') : c.cleared ? el('p.warn', 'cleared') : part('unset', c.unset),
    part('set', c.set));
}
