package group

import "github.com/shardd/shardd/internal/base"

// A node's replicas share its budgets for memory. Each keeps its own share of a total in Env, and
// changes the two together.

// Budgets returns those that all of a node's replicas share.
func (e *Env) Budgets() []base.Budget {
	return []base.Budget{
		{Name: "backlog", Used: e.backlogBytes, Limit: e.NodeBacklogBytes},
		{Name: "dirty", Used: e.DirtyBytes, Limit: e.MaxDirtyBytes},
		{Name: "watches", Used: e.watchBytes, Limit: e.WatchBytes},
	}
}

// throttled reports whether the replica may not apply until checkpoints have freed memory.
func (r *Replica) throttled() bool {
	return r.env.DirtyBytes > r.env.MaxDirtyBytes && r.group != base.ControllerGroup
}

// account brings the replica's share of the node's memory up to date. It needs the baton.
func (r *Replica) account() {
	r.setDirtyBytes(r.shard.DirtyBytes())
	r.setRecalledBytes(r.shard.RecalledBytes())
}

func (r *Replica) setDirtyBytes(bytes int) {
	r.env.DirtyBytes += bytes - r.storage.dirtyBytes
	r.storage.dirtyBytes = bytes
}

// recallCheckpoints is how many checkpoint intervals a shard that is only read keeps what it has read,
// so that the node's budget follows the keys that are wanted now.
const recallCheckpoints = 3

// recallShare is a replica's part of Env.RecalledBytes.
type recallShare struct {
	bytes int
	// since is the tick at which it began to hold any.
	since int
}

func (r *Replica) setRecalledBytes(bytes int) {
	share := &r.storage.recall
	if share.bytes == 0 {
		share.since = r.env.Ticks
	}
	r.env.RecalledBytes += bytes - share.bytes
	share.bytes = bytes
}

// expireRecall needs the baton.
func (r *Replica) expireRecall() {
	if share := r.storage.recall; share.bytes > 0 && (r.raft.Asleep() || r.env.Ticks-share.since > recallCheckpoints*r.env.CheckpointTicks) {
		r.shard.Forget()
		r.setRecalledBytes(0)
	}
}
