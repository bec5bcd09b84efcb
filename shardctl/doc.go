// Package shardctl is the controller. It carries operations through, and starts those that the planner
// calls for. The packages below it hold the rest:
//
//	layout   what is recorded: nodes, spaces, shards and operations
//	observe  what has been heard from nodes and shards
//	planner  what to change
//	status   what to tell operators
//
// Every node has a Controller, which keeps a copy of the layout and answers from it while the controller's
// group is down. It runs on its host's loop: it starts no goroutine and does no I/O. It is made of parts,
// each a type that owns its state:
//
//	feed             brings the copy of the layout up to date, from this node's replica and from peers
//	writer           the one write that is out
//	registration     this node's effort to appear in the layout
//	barKeeper        this node's knowledge of barred calls, and its evidence against them
//
// On the leader of the controller's group it also has a leadership, whose parts last for one term:
//
//	requestQueue     operators' requests, until their turn comes
//	runner           a driver for each running operation
//	orders           what each shard was last told, and when to tell it again
//	admissions       which of the nodes that register become members
//	balancer         when to plan, and what it remembers of each shard
//	voterKeeper      the voters of the controller's own group
//	spaceGrowth      more replicas for spaces, as nodes join
//	clusterUpgrader  raising the cluster version
//
// Each kind of operation has a file, such as split.go, with its request, its plan and its driver, and a row
// in the table in kinds.go.
//
// These always hold:
//   - A shard's own log decides its descriptor. The layout follows, and takes only newer ones.
//   - An order follows from what is recorded, never from what is about to be. A new leader therefore knows
//     every order that may still be on its way.
//   - A shard has at most one running operation, and so has a node.
//   - A dropped space holds its name until none of its shards can find a majority, or an operator forces it.
//   - Leaders, terms and load live in the leader's memory and never enter the log.
//
// Start at Controller.Flush in controller.go, and then read leadership.go, kinds.go and transfer.go.
package shardctl
