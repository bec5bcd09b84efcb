// Package group makes one replica's decisions: what to propose, when a read may be answered, when to
// apply, checkpoint and truncate, and how to split, merge, move, sleep and go away.
//
// It does no I/O. Events come in as method calls, and effects go to the Outbox that all of a node's
// replicas share. What concerns more than one replica is the host's business.
//
// These always hold:
//   - Every parcel that is submitted gets exactly one receipt, and a watch that is held one more.
//   - The applied state is held by the replica or by one job, never both.
//   - A replica has at most one change on its way to the state DB.
//   - The log is truncated only up to what the state DB holds.
//   - A split, merge, creation, snapshot or removal shows outside the replica only once it is durable.
//
// Start at Replica.Flush in replica.go, which takes every step in its order. Then, by subject:
//
//	calls          request.go, propose.go, read.go, lease.go, watch.go, alarm.go, clock.go, refusals.go
//	applying       run.go, checkpoint.go, truncate.go, compaction.go, memory.go, diskfull.go
//	leading        leadership.go, progress.go, failover.go, sleep.go
//	changes        orders.go, structural.go, split.go, merge.go, move.go, chase.go, upgrade.go
//	replicas       snapshot.go, removal.go
//	copies         pin.go, backup.go, restore.go
//	divergence     digests.go, divergence.go, rebuild.go
//	reports        report.go, measure.go, traffic.go
package group
