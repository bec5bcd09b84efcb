// Barred calls, and messages that are overdue or have failed.

import { byID, el, show } from './dom.js';
import * as format from './format.js';

const maxShown = 50;

// showBars and showMessages take the node's answer, or the error that came in its place.
export function showBars({ bars, error }) {
  show(byID('barred'), error ? el('li.bad', error.message) : listed(bars, bar, false, 'shardctl barred', 'No call is barred.'));
}

export function showMessages({ messages, more, error }) {
  show(byID('messages'), error ? el('li.bad', error.message) :
    listed(messages, message, more, 'shardctl messages', 'No message is overdue or has failed.'));
}

function listed(items, describe, more, command, none) {
  const hidden = items.length - maxShown;
  return [
    (more || hidden > 0) && el('li.warn', `${more ? 'There are more than' : 'There are'} ${format.number(items.length)}: see “${command}”.`),
    items.slice(0, maxShown).map(describe),
    !items.length && !more && el('li.faint', none),
  ];
}

function bar(b) {
  return el('li',
    el('div.heading', el('h3', format.printable(b.operation)), el('span.faint', `#${b.id}`, b.timer && ' · timer', b.since && ` · ${format.time(b.since)}`),
      el('span.bad', 'barred')),
    el('p', b.every_key ? `Every key of ${b.space}` : format.keyLink(b.space, b)),
    el('p.faint', `Cause: ${format.text(b.cause)}, on ${b.node}`));
}

function message(m) {
  return el('li',
    el('div.heading', el('h3', format.printable(m.operation)), el('span.faint', `since ${format.time(m.since)}`),
      el(m.state === 'failed' ? 'span.bad' : 'span.warn', m.state)),
    el('p', format.keyLink(m.from.space, m.from), el('span.faint', ' → '), format.keyLink(m.to.space, m.to)),
    el('p.faint', format.text(m.why)),
    el('p.faint.mono', m.id));
}
