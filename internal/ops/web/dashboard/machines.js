// Each machine's operations, with their rates, errors and latency.

import { byID, el, show, table } from './dom.js';
import * as format from './format.js';

// showCalls takes the node's answer, or the error that came in its place.
export function showCalls({ calls, error }) {
  if (error) {
    show(byID('calls'));
    show(byID('calls-note'), error.code === 'denied' ?
      'These figures add up all spaces, and this certificate is limited to some.' : el('span.bad', error.message));
    return;
  }
  // A machine that no call has reached is one line, so that the built-in ones take no room.
  const machines = [...Map.groupBy(calls.operations, (op) => op.machine)];
  const used = machines.filter(([, operations]) => operations.some((op) => op.calls > 0));
  const unused = machines.filter((machine) => !used.includes(machine)).map(([name]) => name);
  show(byID('calls'), used.length > 0 && table(
    ['Machine', 'Operation', '#Calls/s', '#Errors/s', '#Median', '#p99', '#Calls', '#Errors'], used.flatMap(rows)));
  show(byID('calls-note'),
    unused.length > 0 && `No calls yet: ${unused.map(format.printable).join(', ')}. `,
    calls.missing_nodes.length > 0 && el('span.warn', `The calls on ${calls.missing_nodes.join(', ')} are left out, for lack of an answer.`));
}

function rows([machine, operations]) {
  // Every machine has the timer that expires keys, whether or not it uses it.
  const own = operations.filter((op) => op.operation !== '(expiry)' || op.calls > 0);
  return own.toSorted((a, b) => !a.calls - !b.calls).map((op, i) => {
    const figure = (value, written, tone = 'span') => el(value ? tone : 'span.faint', written(value));
    const latency = (seconds) => figure(seconds, (s) => (s ? format.latency(s) : format.unknown));
    return [
      i === 0 && el('b', format.printable(machine)), [format.printable(op.operation), el('span.faint', ` ${op.kind}`)],
      figure(op.calls_per_second, format.fineRate), figure(op.errors_per_second, format.fineRate, 'span.bad'),
      latency(op.p50_seconds), latency(op.p99_seconds), figure(op.calls, format.number), figure(op.errors, format.number, 'span.warn'),
    ];
  });
}
