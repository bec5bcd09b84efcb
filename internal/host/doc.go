// Package host is a node without goroutines: all its replicas, what it knows of its peers, its part
// of the controller, and the jobs that it wants run.
//
// A driver feeds it events, one at a time, and then calls Flush for the effects. Package node does
// so with goroutines, sockets and a disk, and package sim from one seeded scheduler. No method
// blocks, and only Vet may be called from another goroutine.
//
// These always hold:
//   - The spans of a node's replicas, and those reserved for other groups' snapshots, never overlap,
//     except that a snapshot may cover replicas that its shard has merged away.
//   - A node holds at most one replica of a group, and never one that has a tombstone here.
//   - At most one job writes the log DB, and one the state DB, in the order that they were asked.
//   - A replica is deleted only on proof, and its log only once its tombstone is durable.
//
// Start at Host.Flush in host.go, which is one turn of the loop. Then, by subject:
//
//	events in      vet.go, receive.go, clock.go, alarms.go
//	effects out    jobs.go, peers.go, snapshots.go
//	replicas       replicas.go, lifecycle.go, neighbourhood.go
//	other nodes    conditions.go, lineage.go
//	controller     control.go, reports.go
//	across keys    errands.go, cuts.go, holds.go, views.go
//	questions      locate.go, inspect.go, backup.go, census.go
package host
