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
		{Name: "entries", Used: e.totals.entries, Limit: e.NodeCacheBytes},
		{Name: "locks", Used: e.totals.locks, Limit: e.AgendaBytes},
		{Name: "outboxes", Used: e.totals.outboxes, Limit: e.AgendaBytes},
		{Name: "records", Used: e.totals.records, Limit: e.RecordBytes},
		{Name: "replay", Used: e.totals.replay, Limit: e.ReplayBytes},
		{Name: "timers", Used: e.totals.timers, Limit: e.TimerBytes},
		{Name: "watches", Used: e.watchBytes, Limit: e.WatchBytes},
	}
}

// AwaitsCheckpoints reports whether applying is paused until checkpoints have freed memory.
func (e *Env) AwaitsCheckpoints() bool {
	return e.DirtyBytes > e.MaxDirtyBytes || e.totals.replay > e.ReplayBytes
}

// wantsCheckpointOf reports whether the node needs the memory of a write-back layer of that size. The larger layers go
// first, and only as many as must, since one large checkpoint costs less than several small ones.
func (e *Env) wantsCheckpointOf(dirtyBytes int) bool {
	aboveAverage := dirtyBytes*e.totals.dirtyShards >= e.totals.dirty
	nearlySpent := e.DirtyBytes > e.MaxDirtyBytes-e.MaxDirtyBytes/8
	return dirtyBytes > 0 && (nearlySpent || aboveAverage && e.totals.dirty > e.MaxDirtyBytes/2)
}

// memoryTotals is bytes that one replica holds, or that all do.
type memoryTotals struct {
	// draining is the part of the backlog that needs no further entry in order to be applied.
	draining int
	// entries is the applied entries that are kept for followers, and replay those that no checkpoint covers.
	entries, replay int
	// records and timers are what is cached of the stored ones. timerShards counts the shards that have timers.
	records, timers, timerShards int
	// dirty is the part of Env.DirtyBytes that no checkpoint has taken yet, and dirtyShards counts the shards that have any.
	dirty, dirtyShards int
	// locks and outboxes are the two parts of agendas.
	locks, outboxes int
}

// setShare changes one replica's share of a total.
func setShare(share, total *int, to int) {
	*total += to - *share
	*share = to
}

// memoryUse is one replica's share of each total in Env. A share and its total only change together.
type memoryUse struct {
	// cached is in the read cache, backlog in unapplied entries, and deltas in a leader's chain.
	cached, backlog, deltas int
	// cachedSince is the tick at which the read cache began to hold anything.
	cachedSince int
	memoryTotals
	// justSaved is set from a checkpoint until tidying has looked at what that allows to be shed.
	justSaved bool
}

// count brings the shares up to date with a shard, whose apply lock the caller must hold.
func (u *memoryUse) count(env *Env, shard *apply.Shard) {
	u.setDirty(env, shard.DirtyBytes())
	u.setStored(env, shard.RecordBytes(), shard.TimerBytes(), shard.Meta().NextTimer)
	u.setCached(env, shard.ReadCacheBytes())
	locks, outboxes := shard.AgendaBytes()
	u.setAgenda(env, locks, outboxes)
}

func (u *memoryUse) setAgenda(env *Env, locks, outboxes int) {
	setShare(&u.locks, &env.totals.locks, locks)
	setShare(&u.outboxes, &env.totals.outboxes, outboxes)
}

// release gives up the shares of the write-back layer and the read cache.
func (u *memoryUse) release(env *Env) {
	u.setDirty(env, 0)
	u.setCached(env, 0)
}

func (u *memoryUse) setStored(env *Env, records, timers int, nextTimer base.Time) {
	setShare(&u.records, &env.totals.records, records)
	setShare(&u.timers, &env.totals.timers, timers)
	setShare(&u.timerShards, &env.totals.timerShards, int(min(nextTimer, 1)))
}

// countLog brings up to date the replica's shares that its log takes. It first drops the entries that it keeps for
// followers, if the node has no room for them. They are then read from the log DB.
func (r *Replica) countLog() {
	env, u := r.env, &r.memory
	cached := r.raft.CachedBytes()
	if cached > 0 {
		r.raft.Evict(min(env.CacheBytes, env.NodeCacheBytes-(env.totals.entries-u.entries)))
		cached = r.raft.CachedBytes()
	}
	draining, replay := 0, 0
	if r.life.stage == active {
		draining = r.raft.Backlog()
		replay = r.raft.LogBytes(r.checkpoints.saved.Applied.Index) - r.raft.LogBytes(r.meta.Applied.Index)
	}
	if r.life.removed() {
		cached = 0
		u.setStored(env, 0, 0, 0)
		u.setAgenda(env, 0, 0)
	}
	setShare(&u.entries, &env.totals.entries, cached)
	setShare(&u.replay, &env.totals.replay, replay)
	setShare(&u.draining, &env.totals.draining, draining)
	env.Raft.Full = env.totals.draining > 2*env.NodeBacklogBytes
}

func (u *memoryUse) setDirty(env *Env, bytes int) {
	env.DirtyBytes += bytes - u.dirty
	setShare(&u.dirty, &env.totals.dirty, bytes)
	setShare(&u.dirtyShards, &env.totals.dirtyShards, min(bytes, 1))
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
