// Package disk owns a node's data directory: its lock and identity, the log DB and the state DB, the
// watermark that shows when either has lost something, and the staging area for snapshots.
// docs/formats.md describes the files.
//
// What always holds:
//   - A directory that Open refuses is left as it was, unless the damage is inside a table and
//     is found only after Pebble has begun to write.
//   - A node that may have lost what it promised does not start.
//   - After Load, each replica's log holds the entry that its state has applied, or starts at it.
//
// It starts no goroutine beyond Pebble's, and reads no clock.
package disk
