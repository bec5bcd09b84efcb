// Package pebbledb is what the log DB and the state DB share: how Pebble is opened, how a DB shows
// whose it is and that it has lost nothing, what happens when the disk fails, and how the space of what
// is deleted returns.
//
// What always holds:
//   - Every commit is synced, and is counted in a ledger inside the DB.
//   - The first failure is final. From then on no file changes and every call returns that
//     failure, so the directory is left as a crash at that moment would have left it.
//   - Keys that start with a zero byte belong to this package.
package pebbledb
