// Package statedb stores the applied state of all the shards on a node in one Pebble DB: keys and
// their fields, key records such as timers, kept changes, each shard's ShardState and reply records,
// and the tombstones of removed replicas.
//
// keys.go lays out keys, fields, shards' states and tombstones, and journal.go an FSM's image and journal. Times are
// microseconds since the Unix epoch. The other stored bytes are described in these files:
//
//	the owner record, the count of commits  internal/storage/pebbledb: open.go, ledger.go
//	the keys of tables' rows                machine/tablekey.go
//	the kinds of key record                 internal/wire/keyrecords.go
//	idempotency records, imports' marks     internal/apply: idempotency.go, import.go; tools.proto
//	messages and locks                      internal/wire: outbox.go, lock.go, tracecontext.go; across.proto
//	kept changes                            internal/wire/change.go; changes.proto
//	reply records                           internal/wire: record.go, result.go
//	the rows of an FSM's journal            internal/wire/journal.go
//	a shard's stored types                  schema.proto
//	the controller's rows                   controller.proto; they are in the key "layout" of space 1
//
// The .proto files are in internal/pb/shardd/peer/v1.
//
// What always holds:
//   - Data is keyed by space, position and field, with no group ID, so a split moves none.
//   - A key has a head, which holds its revision, if and only if it has fields. Callers keep this so.
//   - A batch and an import are each atomic and synced.
//   - One goroutine at a time builds and commits a batch or installs an import. Any may read.
package statedb
