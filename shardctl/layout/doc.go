// Package layout is the cluster's map: its nodes, spaces, shards and operations, and the rules that can be
// told from those alone. It knows nothing of which nodes are live or which replicas lead.
//
// Machine stores the map as numbered rows, in a Raft group of its own. A Layout is one node's indexed copy
// of those rows, and a Draft is the next write to them.
//
// These always hold:
//   - The rows change by compare-and-set alone, so every decision was made on the state that it changes.
//   - A Layout moves from one whole state to a later one, and in each a space's shards cover it with no
//     hole and no overlap.
//   - A shard that is gone, by a merge or a drop, keeps its row and never comes back.
//   - A machine's version in force never goes down, and neither does the cluster's.
//
// Start at machine.go, and then read layout.go and draft.go.
package layout
