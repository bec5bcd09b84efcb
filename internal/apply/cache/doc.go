// Package cache holds what a shard keeps in memory above the state DB. A Layer is a write-back layer, with the
// changes since a checkpoint. Reads is the read cache, with what queries have read from the DB. A Walk merges the
// layers with the DB, in order. The package knows nothing of entries or handlers.
//
// What always holds:
//   - A Change hides the layers beneath it only for the fields that it has, unless it is Cleared.
//   - No key leaves a Layer or a Reads, short of the whole of it being dropped or reset. So a Change stays where it is.
//   - Nothing here has a lock. A Layer that no longer changes may be read while it is being written to a batch.
//   - A gap holds nothing that exists. Every write goes through Fields.Put or Layer.Absorb, which see to that.
//   - Gaps, a layer's order and a Lookahead affect speed alone.
package cache
