// Package planner decides what a cluster should do next to look after itself. Plan is a pure
// function from layout and load to moves, transfers, splits and merges: it keeps nothing between
// rounds, changes none of its input and does no I/O.
//
// A round spends its bounded actions in this order: lost replicas, zones, drains and replica counts
// (needs.go); splits and merges (resize.go); evenness (even.go). It reckons with the layout as it
// will be once running operations and its own earlier actions are done, so nothing is planned twice.
//
// # Why it stops
//
// While nodes, settings and spans stay the same, take this list of numbers:
//
//  1. replicas on lost or draining nodes, and voters too many or too few
//  2. over all shards and zones, the sum of the squares of a shard's voters in a zone
//  3. the sum of the squares of each node's replicas
//  4. the sum of the squares of each node's replicas of each space beyond that space's ceiling
//  5. the sum of the squares of each node's bytes
//  6. leaders on draining nodes
//  7. as 3, for leaders
//  8. as 4, for leaders
//  9. as 5, for the calls that each node leads
//
// Every action lowers one of them and raises none above it, so no layout comes round again and the
// goals cannot undo each other. Where a single move would raise a number above, the planner
// exchanges two shards between the same two nodes instead. Bytes and rates are estimates, so an
// action for 5 or 9 is taken only if it would still lower the sum were every estimate off by half
// the tolerance: noise can reveal a real gain, but cannot send a shard back and forth.
//
// # What a round costs
//
// It reads each shard a few times, and for each action the shards of a few nodes. It also keeps a
// count for each pair of space and node.
package planner
