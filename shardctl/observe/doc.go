// Package observe holds what one node's controller has heard, and what follows from that and the layout:
// who leads a shard, which nodes can take a replica, and whether a dropped space has closed. It sends
// nothing, and measures every wait in ticks.
//
// A View puts these parts beside the layout:
//
//	Clock         the ticks that have passed
//	Peers         what each node's latest beat said
//	Namesakes     the nodes that ask for a name which a member has
//	readiness     how long every member has been able to run a newer cluster version
//
// While its node leads the controller, it also has a LeaderTerm, with these:
//
//	ShardReports  each shard's latest report and newest descriptor
//	Closures      which voters of a dropped space may still form a majority
//	nodeHealth    how long each node has been live or silent
//
// These always hold:
//   - Nothing here is stored. A new leader has heard nothing, so it acts later, never sooner.
//   - A report that arrives late never replaces a later one, as far as their order can be told.
//   - Silence alone never closes a space, and never takes a name from a node that a shard needs.
//
// Start at view.go, and then read reports.go.
package observe
