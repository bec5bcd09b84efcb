// Package snapshot carries a shard from one node's state DB to another's, as logical records in
// checksummed chunks. A Source makes the chunks and a Stage takes them. Sending is the caller's job.
//
// What always holds:
//   - Either side holds about one chunk and one field at a time, whatever the size of the shard or
//     of a key.
//   - A Source shows the shard at one moment, and its chunks depend on nothing else.
//   - A Stage trusts nothing that it is given, and changes the DB only in Install, all at once.
//
// One goroutine at a time may use a Source or a Stage.
package snapshot
