// Package sim runs a whole cluster from a seed: the real host, groups, controller, apply path,
// storage and client routing, on one goroutine with a virtual clock.
//
// It stands in only for what packages node, rpc and client do with goroutines and sockets. Storage
// is Pebble on a file system in memory that forgets what was not synced. Pebble's own goroutines
// run, but nothing that they affect is looked at, so a seed always gives the same trace.
//
// A run has three acts: faults of every kind, then only one node faulty, then none. Safety is
// checked at every step (the oracle), progress in the last two acts, and the clients' histories at
// the end.
//
// A [Trial] puts a user's machine and calls in place of the simulator's own, for package machinetest.
//
// Start at play in world.go. Then, by subject:
//
//	the seed      plan.go, schedule.go, trace.go, paths.go
//	stand-ins     node.go, jobs.go, network.go, snapshots.go, client.go
//	the work      machine.go, workload.go, errands*.go, rounds*.go, bank*.go, feeds.go, operator.go, backup*.go, restore.go, upgrades.go
//	the trouble   faults.go, harm*.go
//	the checks    oracle*.go, history.go, subscriber.go, ending.go
//	trials        trial*.go
//
// # What a seed draws
//
//   - The cluster has one to seven nodes in up to three zones, with tiny logs, budgets, chunks and thresholds.
//   - The work is commands that succeed, fail and panic, reads in every mode, scans, timers, waits and
//     idempotency keys. An operator splits, merges, moves, transfers, drains, removes, cancels and drops.
//   - Most runs have a bank: transactions across two spaces, payments by messages, plain calls on the same
//     accounts, and clients that pause or die before they commit.
//   - Readers of the change feed stop, and resume through other clients, while the operator changes how long
//     changes are kept.
//   - Frames are lost, delayed, repeated and reordered, and partitions are full, one-way or partial. Nodes pause
//     and clocks drift or jump. Syncs are slow, hang or fail, and disks fill. One node or all crash before or
//     after any write. A node is wiped, or its disk is replaced by an older copy.
//   - A quarter of the runs have a handler that crashes its node or hangs. That call, and no other, must end up
//     barred, and must run once it is mended.
//   - People start nodes on empty or earlier directories, under another's name, or with a clock that is hours
//     wrong. Each real node must end as a member.
//   - Nodes restart with newer, older and missing builds while the operator raises the machine's version. A third
//     of the clusters begin at cluster version 1, and their nodes change release and go back.
//
// # What is checked at every step
//
//   - A term has one leader, and a replica one vote in it. A leader holds all that earlier terms committed, and
//     logs match. No vote or acknowledgement leaves before it is synced.
//   - No log is truncated past its checkpoint, and no snapshot is ingested before its term is synced. No two
//     replicas on a node overlap. Replicas that store the same index store the same bytes.
//   - A command commits once, in the one shard that owns its key, on what the key's last command left.
//   - A delta stands at the term and index for which it was made. No query sees it before its commit, no handler
//     runs to apply it, and a node's deltas stay within their budget.
//   - Every waiting call returns once it has what it waits for, even if some turns go to clients that have died.
//   - A feed gives each key's committed writes once and in order, and fails only if changes may be gone.
//   - A merge commits only when every right replica has stored the freeze of that attempt.
//   - A backup is a linearizable read of every key, and a restored space holds just what its backup does. The
//     bank's money adds up in every backup and audit.
//   - A write to a space that is dropped and made again is acknowledged by the space that had the name when the
//     write began, or by a later one.
//   - No build runs a shard that is past its version, and a new command runs only from its version on. Nothing is
//     stored in a new format before the cluster version has risen.
//   - A shard's time, horizon and format never go back, and one wrong clock among three or more never reaches it.
//
// # What is checked afterwards
//
//   - After the first act, and again in the last, every key can be written and read, and every operation ends,
//     within 80 election timeouts.
//   - At the end, shards are at full strength, no replica is left behind, the balancer has stopped, and sleeping
//     shards send and write nothing.
//   - Each reader's copy, made from its feed, equals the space.
//   - Histories are linearizable, and no command that was reported as not applied has run.
//   - No lock or outbox is left, and each message has run once and in order. Transactions and plain calls are
//     strictly serializable together, which package serial decides.
package sim
