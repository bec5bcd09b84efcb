package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
)

// cacheCheckpoints is how many checkpoint intervals a shard that is only read keeps its read cache. The
// cache is then dropped, so that the node's budget follows the keys that are wanted now.
const cacheCheckpoints = 3

// Budgets returns the budgets for memory that all of a node's replicas share.
func (e *Env) Budgets() []base.Budget {
	return []base.Budget{
		{Name: "backlog", Used: e.backlogBytes, Limit: e.NodeBacklogBytes},
		{Name: "deltas", Used: e.Deltas.Used(), Limit: e.Deltas.Limit},
		{Name: "dirty", Used: e.DirtyBytes, Limit: e.MaxDirtyBytes},
		{Name: "watches", Used: e.watchBytes, Limit: e.WatchBytes},
	}
}

// memoryUse is one replica's share of each total in Env. A share and its total only change together.
type memoryUse struct {
	// dirty is in the write-back layer, cached in the read cache, backlog in unapplied entries, and deltas in
	// a leader's chain.
	dirty, cached, backlog, deltas int
	// cachedSince is the tick at which the read cache began to hold anything.
	cachedSince int
}

// count brings the shares up to date with a shard, whose apply lock the caller must hold.
func (u *memoryUse) count(env *Env, shard *apply.Shard) {
	u.setDirty(env, shard.DirtyBytes())
	u.setCached(env, shard.ReadCacheBytes())
}

// release gives up the shares of the write-back layer and the read cache.
func (u *memoryUse) release(env *Env) {
	u.setDirty(env, 0)
	u.setCached(env, 0)
}

func (u *memoryUse) setDirty(env *Env, bytes int) {
	env.DirtyBytes += bytes - u.dirty
	u.dirty = bytes
}

func (u *memoryUse) setCached(env *Env, bytes int) {
	if u.cached == 0 {
		u.cachedSince = env.Ticks
	}
	env.CachedBytes += bytes - u.cached
	u.cached = bytes
}

func (u *memoryUse) setBacklog(env *Env, bytes int) {
	env.backlogBytes += bytes - u.backlog
	u.backlog = bytes
	env.Raft.Congested = env.backlogBytes > env.NodeBacklogBytes
}

func (u *memoryUse) setDeltas(env *Env, bytes int) {
	if bytes != u.deltas {
		env.Deltas.Add(bytes - u.deltas)
		u.deltas = bytes
	}
}

// cacheExpired reports whether the read cache holds anything that should now be dropped. Queries keep to
// the node's budget, but the gaps that walks remember ask for no room first, and so may take the node over it.
func (u *memoryUse) cacheExpired(env *Env, asleep bool) bool {
	overBudget := env.CachedBytes > env.ReadCacheBytes+env.ReadCacheBytes/4
	return u.cached > 0 && (asleep || overBudget || env.Ticks-u.cachedSince > cacheCheckpoints*env.CheckpointTicks)
}
