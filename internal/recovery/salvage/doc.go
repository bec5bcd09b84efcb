// Package salvage is a survivor's work on its own disk in a recovery: it says what the disk holds,
// stores that the node has halted, and carries out the plan. It decides nothing, and only Survey may
// run beside the node's engine.
//
// A plan is stored before it is carried out, and the node's shards and its generation then change in
// one batch, so a crash at any point leaves a node that can go on.
package salvage
