// Package logdb stores the Raft logs, terms and votes of all the groups on a node in one Pebble DB,
// so that one sync serves them all.
//
// What always holds:
//   - A commit is atomic and synced, and reads nothing.
//   - A group's entries are consecutive, from the one after its base. A gap is reported as damage,
//     never read as a shorter log.
//   - One goroutine at a time commits. Any may read.
package logdb
