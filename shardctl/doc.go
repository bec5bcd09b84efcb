// Package shardctl is the controller. It records the cluster's layout (nodes, spaces, shards and
// operations), carries operations through, and starts those that the planner calls for.
//
// The layout is stored by Machine, in a Raft group of its own. Every node has a Controller, which
// keeps a copy of the layout and answers from it while that group is down. The Controller on the
// group's leader also hears the shards' reports, decides, and sends orders. It runs on its host's
// loop: it starts no goroutine, does no I/O, and measures every wait in ticks.
//
// These always hold:
//
//   - The layout changes by compare-and-set alone, so every decision was made on the state that it
//     changes.
//   - A copy moves from one whole state to a later one, and in each a space's shards cover it with
//     no hole and no overlap.
//   - A shard's own log decides its descriptor. The layout follows, and takes only newer ones.
//   - An order follows from what is recorded, never from what is about to be. A new leader
//     therefore knows every order that may still be on its way.
//   - A shard has at most one running operation, and so has a node.
//   - A shard that is gone, by a merge or a drop, keeps its row and never comes back.
//   - A dropped space holds its name until none of its shards can find a majority, or an operator forces it.
//   - Leaders, terms and load live in the leader's memory and never enter the log.
//
// Start at Controller.Flush in controller.go, and decide in leadership.go. Then, by subject:
//
//	the layout       machine.go, row.go, layout.go, operations.go, versions.go, recovery.go
//	its copies       feed.go, lookup.go
//	changing it      draft.go, write.go, requests.go, checks.go, nodes.go
//	what is heard    peers.go, reports.go, parked.go
//	operations       advance.go and orders.go, then a file for each kind, such as split.go
//	unasked          balancer.go, survey.go, history.go, voters.go, settings.go
//	safeguards       closing.go, copies.go, zones.go
//	what is told     status.go, diagnosis.go, list.go, blueprint.go, words.go
package shardctl
