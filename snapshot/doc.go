// Package snapshot carries a shard from one node's state DB to another's, as logical records in
// checksummed chunks. A Source makes the chunks and a Stage takes them. A Source can also be read as
// Batches for a backup, or as Digests to compare replicas by.
//
// A Sender and a Receiver are the two halves of a transfer's state machine. They make all of its
// decisions: what to offer, when to reserve and to stage, whether to resume a stream that was cut, when
// to give up, and which failures stop the node. Their caller only carries messages, sleeps for as long
// as a Pace says, and provides an Env, so a node and the simulator run the same code.
//
//	Sender                          Receiver
//	Offer        ── offer ──▶       Accept reserves the span, or finds the transfer to resume.
//	Accepted     ◀── first chunk ── Stream.First
//	Next         ── chunks ──▶      Stream.Add, and then Stream.Finish hands the stage to the host.
//	StreamEnded  ◀── the end ──▶    Stream.Close keeps an unfinished transfer for another stream.
//
// What always holds:
//   - Either side holds about one chunk and one field at a time, whatever the size of the shard or
//     of a key, and however often the transfer is cut.
//   - A Source shows the shard at one moment, and its chunks depend on nothing else.
//   - A Stage trusts nothing that it is given, and changes the DB only in Install, all at once.
//   - Each Reservation ends exactly once, as staged or as abandoned.
//   - A transfer that was cut is kept for a bounded time, and never keeps another one out.
//
// One goroutine at a time may use a Source, a Stage or a Sender.
package snapshot
