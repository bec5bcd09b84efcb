// Package snapshot carries a shard from one node's state DB to another's, as logical records in
// checksummed chunks. A Source makes the chunks and a Stage takes them. A Sender and a Receiver take
// a transfer up again where its stream was cut, and a Pace leaves room for the node's other work.
// Connections, clocks and timers are the caller's, so a node and the simulator run the same code.
//
// What always holds:
//   - Either side holds about one chunk and one field at a time, whatever the size of the shard or
//     of a key, and however often the transfer is cut.
//   - A Source shows the shard at one moment, and its chunks depend on nothing else.
//   - A Stage trusts nothing that it is given, and changes the DB only in Install, all at once.
//   - A transfer that was cut is kept for a bounded time, and never keeps another one out.
//
// One goroutine at a time may use a Source, a Stage or a Sender.
package snapshot
