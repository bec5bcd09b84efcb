// Package statedb stores the applied state of all the shards on a node in one Pebble DB: keys and
// their fields, key records such as timers, kept changes, each shard's ShardState and reply records,
// and the tombstones of removed replicas.
//
// What always holds:
//   - Data is keyed by space, position and field, with no group ID, so a split moves none.
//   - A key has a head, which holds its revision, if and only if it has fields. Callers keep this so.
//   - A batch and an import are each atomic and synced.
//   - One goroutine at a time builds and commits a batch or installs an import. Any may read.
package statedb
