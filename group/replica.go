package group

import (
	"github.com/shardd/shardd/group/divergence"
	"github.com/shardd/shardd/group/watch"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
)

// Replica is a group's member on this node.
type Replica struct {
	env   *Env
	group base.GroupID
	self  base.Member
	raft  *raft.Raft
	// seen is the core's status when the replica last looked at it.
	seen raft.Status
	// meta is the shard's state as of the last entry whose effects may show outside the replica.
	meta apply.Meta
	// noRoom is why the replica would take no more data as leader, if too many disks are full.
	noRoom *refusal.Error
	// activeAt is the tick of the last request or change of leader, and ranAt that of the last apply job.
	activeAt, ranAt int

	life        life
	replies     replies
	proposals   proposalQueue
	reads       readQueue
	watches     watch.Table[request]
	clock       shardClock
	checkpoints checkpoints
	memory      memoryUse
	pins        pins
	members     members
	election    fastElection
	stats       stats
	schema      schemaFit
	witness     divergence.Witness
	// leader is reset whenever the replica stops leading.
	leader leadership
	// mergeAsk is what a left neighbour's leader waits to hear from this replica, if anything.
	mergeAsk *mergeAsk
}

// Empty returns a replica with no state. It may vote, and waits for a snapshot, a split or Create.
func Empty(env *Env, group base.GroupID, id base.ReplicaID) *Replica {
	return newReplica(env, disk.Replica{Group: group, ID: id}, apply.Meta{})
}

// FromDisk returns a replica as it was stored.
func FromDisk(env *Env, stored disk.Replica) *Replica {
	if stored.State == nil {
		return newReplica(env, stored, apply.Meta{})
	}
	r := newReplica(env, stored, apply.MetaOf(stored.State))
	shard := env.newShard(r.meta)
	shard.RecordsAreStored()
	r.adopt(shard)
	return r
}

func newReplica(env *Env, stored disk.Replica, meta apply.Meta) *Replica {
	self := base.Member{Node: env.Node, Replica: stored.ID}
	r := &Replica{env: env, group: stored.Group, self: self, meta: meta}
	r.raft = raft.New(&env.Raft, self, meta.Config, stored.Log)
	r.replies = replies{host: env.Host, group: r.group}
	if env.Tracer != nil {
		r.replies.trace = r.trace
	}
	r.members = members{env: env, group: r.group, self: self, raft: r.raft, seen: &r.seen}
	// The IDs of reads start at random, so that a late answer to one from before a restart matches none.
	r.reads.last = raft.ReadID(env.Raft.Rand.Uint64() >> 1)
	return r
}

// adopt takes on a state that the state DB holds in full.
func (r *Replica) adopt(shard *apply.Shard) {
	r.life.adopt(shard)
	r.meta = shard.Meta()
	r.checkpoints.saved, r.checkpoints.dueAt = r.meta, 0
	r.clock.saw(r.env)
	r.dropCompaction()
	r.memory.count(r.env, shard)
	r.stats.size.stale = true
	r.witness.Reset(r.meta)
	r.resumeIfFit()
}

// resumeIfFit lets the replica apply, unless its build or a verdict stands against that.
func (r *Replica) resumeIfFit() {
	if problem := r.judgeBuild(); problem != "" {
		r.park(problem)
	} else {
		r.resume()
	}
	r.obeyVerdict()
}

// park stops the replica from applying. It leads only until it can hand over. Any key or handler's text
// in problem must be in quotes, by which the log knows to withhold it.
func (r *Replica) park(problem string) {
	if !r.life.park(problem) {
		return
	}
	r.env.Logger.Error(string(event.ReplicaParked), "shard", r.group, "machine", r.meta.Space.Machine, "why", base.PrivateQuotes(problem))
	r.stats.changed = true
	r.refuseAll(r.whyParked())
	r.Reconsider()
}

func (r *Replica) resume() {
	if r.life.resume() {
		r.stats.changed = true
	}
	r.Reconsider()
}

// Group returns the replica's group.
func (r *Replica) Group() base.GroupID { return r.group }

// Self returns the replica's name in its group.
func (r *Replica) Self() base.Member { return r.self }

// Descriptor returns the shard as applied here, or false if the replica has no state.
func (r *Replica) Descriptor() (base.Descriptor, bool) { return r.meta.Descriptor, r.life.hasState() }

// Status returns the state of the consensus core.
func (r *Replica) Status() raft.Status { return r.raft.Status() }

// Parked reports whether the replica has stopped applying.
func (r *Replica) Parked() bool { return r.life.parked() }

// SoleVoter reports whether the group needs no other replica to commit.
func (r *Replica) SoleVoter() bool {
	config := r.raft.Config()
	return len(config.Voters) == 1 && !config.Joint() && config.Votes(r.self)
}

// Step takes a message from another replica.
func (r *Replica) Step(m raft.Message) {
	if r.life.removed() || r.members.lackRoomFor(m, r.meta.Loading) {
		return
	}
	if !r.life.hasState() {
		r.wake()
	}
	r.raft.Step(m)
	if len(m.Entries) > 0 {
		r.countBacklog() // The same frame may hold appends for thousands of other groups.
	}
	if m.Sleep && m.Kind == raft.MsgHeartbeat {
		// A heartbeat from a node that is already down came late, and no news of that node will follow.
		if !r.members.Live(m.From) {
			r.raft.Wake()
		}
		r.truncate()
	}
}

// Synced says that the replica's writes to the log are durable up to seq.
func (r *Replica) Synced(seq raft.WriteSeq) { r.raft.Synced(seq) }

// Fetched takes back a Fetch job.
func (r *Replica) Fetched(j *job.Fetch) {
	if j.Replica == r.self.Replica {
		r.raft.Fetched(j.Fetch, j.Entries)
	}
}

// Unreachable says that messages to node may have been lost.
func (r *Replica) Unreachable(node base.NodeID) { r.raft.Unreachable(node) }

// Tick advances the replica's timeouts.
func (r *Replica) Tick() {
	if r.life.removed() {
		return
	}
	r.sleepIfIdle()
	r.raft.Tick()
	r.expireReads()
	if r.proposals.stuck(r.env.patience()) {
		r.refuseQueued(r.whyStuck())
	}
	r.pins.release(r.env, r.env.Ticks)
	r.parkIfHung()
	if r.election.running() && r.election.tick(r.raft.Status(), r.raft.UnderPromise()) {
		r.campaignEarly()
	}
	r.tickHold()
	r.tickThrottle()
	r.tickDigests()
	r.tickStats()
	r.truncate()
}

// Flush acts on all that has happened since the last one. Commands that every replica runs enter the log only if
// logFree says that the log writer is free. Until then they go on queueing, so entries grow with the load. Evaluation
// does not wait for that, so that it overlaps the sync.
func (r *Replica) Flush(logFree bool) {
	defer r.countBacklog()
	if r.life.removed() {
		r.flushRemoval()
		return
	}
	r.noticeLeadership()
	r.flushInstall()
	r.answerMergeAsk()
	r.answerDigest()
	r.recordSchema()
	r.steer()
	takesCommands := !r.leader.throttle.holdsCommands()
	if takesCommands && logFree {
		r.propose()
	}
	r.confirmReads()
	r.drainCore()
	r.checkpoint()
	r.startRun(takesCommands)
	r.measure()
}

// drainCore passes the core's effects on. The core itself holds back what must wait for a sync.
func (r *Replica) drainCore() {
	ready, out := &r.env.ready, &r.env.Out
	r.raft.Ready(ready)
	for _, m := range ready.Messages {
		out.Messages = append(out.Messages, wire.Envelope{Group: r.group, Message: m})
	}
	if ready.WriteSeq != 0 {
		out.Writes = append(out.Writes, logdb.Write{Group: r.group, Replica: r.self.Replica, Write: ready.Write})
		out.Syncs = append(out.Syncs, Sync{r, ready.WriteSeq})
	}
	for _, state := range ready.Reads {
		r.reads.confirm(state.Index, func(w read) bool { return w.id <= state.ID })
	}
	for _, fetch := range ready.Fetches {
		out.hand(&job.Fetch{Group: r.group, Replica: r.self.Replica, Fetch: fetch})
	}
	for _, to := range ready.Snapshots {
		out.Snapshots = append(out.Snapshots, SnapshotWanted{r, to, r.seen.Term})
	}
}

// debug logs a rare step.
func (r *Replica) debug(step event.Rare, attrs ...any) {
	r.env.Logger.Debug(string(step), append(attrs, "shard", r.group, "term", r.seen.Term)...)
}
