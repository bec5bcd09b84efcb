// Package recovery brings a cluster back after a majority is lost for good. docs/recovery.md
// describes it for operators.
//
// A recovery halts every survivor, which bans the lost nodes, and makes a plan from what the halted
// nodes hold. Each stores the plan, rewrites its own disk by it, and serves again in the next
// generation. Step is the coordinator, and keeps nothing: any survivor can take the next step.
//
// These always hold:
//
//   - No plan is carried out until every survivor has durably halted and banned the lost nodes.
//   - A plan is a function of the inventories alone. A node takes one plan for each generation, and
//     nodes are given it in order of ID, so the first decides between rivals.
//   - Nodes of different generations exchange nothing but the calls of a recovery.
//
// It does no I/O. Package salvage does the work on each disk.
package recovery
