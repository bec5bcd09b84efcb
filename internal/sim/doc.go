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
//	the work      machine.go, workload.go, errands*.go, rounds*.go, bank*.go, operator.go, backup*.go, restore.go, upgrades.go
//	the trouble   faults.go, harm*.go
//	the checks    oracle*.go, history.go, ending.go
//	trials        trial*.go
package sim
