package group

import "github.com/shardd/shardd/internal/base"

// Budgets returns those that all of a node's replicas share.
func (e *Env) Budgets() []base.Budget {
	return []base.Budget{
		{Name: "backlog", Used: e.backlogBytes, Limit: e.NodeBacklogBytes},
		{Name: "dirty", Used: e.DirtyBytes, Limit: e.MaxDirtyBytes},
		{Name: "watches", Used: e.watchBytes, Limit: e.WatchBytes},
	}
}

// Asleep reports whether the replica's group is idle, and sends no heartbeats.
func (r *Replica) Asleep() bool { return r.raft.Asleep() }
