// Package disk owns a node's data directory: its lock and identity, the log DB and the state DB, the
// watermark that shows when either has lost something, and the staging area for snapshots.
//
//	LOCK       is locked while a node runs
//	dev        marks a node of `shardd dev`
//	identity   the node's ID, name and cluster, and a count of its starts
//	watermark  how many commits each DB has synced
//	lineage    this node's starts
//	witness    its peers' starts
//	addresses  its peers' addresses
//	bars       barred calls
//	handlers/  the calls that are running
//	log/       the log DB
//	state/     the state DB
//	staging/   snapshots and large checkpoints on their way in; it is emptied at each start
//
// The node ignores witness, addresses, bars and handlers/ if it cannot read them. A separate log directory has
// log/, and its own LOCK, identity and watermark. Each small file is JSON with a version and a checksum (file.go).
//
// What always holds:
//   - A directory that Open refuses is left as it was, unless the damage is inside a table and
//     is found only after Pebble has begun to write.
//   - A node that may have lost what it promised does not start.
//   - After Load, each replica's log holds the entry that its state has applied, or starts at it.
//
// It starts no goroutine beyond Pebble's, and reads no clock.
package disk
