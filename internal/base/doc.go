// Package base holds the words that every other package shares: typed IDs, time, positions, spaces,
// memberships, descriptors and limits. docs/concepts.md and docs/architecture.md explain most of
// the project's words. The code also uses these:
//
//	keyed             keeping its state in keys, as every machine but an FSM does
//	position          where a key sorts, which in a hashed space starts with its xxHash64
//	span              a range of positions
//	descriptor        a shard's span, its replicas, and its epoch, which every split and merge raises
//	layout            all that the controller has recorded
//	structural entry  a log entry that changes the shard itself, such as a split
//	format            the cluster version by whose rules a shard applies entries
//	write-back layer  applied state that is still only in memory, until a checkpoint stores it
//	applier           a worker that runs handlers and applies entries; a node has one for each core
//
// It imports no other package of the project and does no I/O. Its types are plain values: the slices
// of a Config are shared between copies, and so are never changed in place.
package base
