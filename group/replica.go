package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/disk"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
)

// Replica is a group's member on this node.
type Replica struct {
	env   *Env
	group base.GroupID
	self  base.Member
	raft  *raft.Raft
	// seen is the core's status as of the last Flush.
	seen raft.Status

	// shard is nil while the replica has no state. It must not be touched while running is set.
	shard   *apply.Shard
	running *running
	// ranAt is the tick at which the baton last went to a job.
	ranAt int
	// meta is the shard's state as of the last entry whose effects may show.
	meta apply.Meta
	// parked is why the replica cannot apply, if it cannot.
	parked string
	// noRoom is why it would take no commands as leader, if too many disks are full.
	noRoom *refusal.Error

	// stirred is the tick of the last request or change of leader.
	stirred int

	pendingBytes int
	backlogBytes int
	proposals    proposals
	reads        reads
	watches      watches
	storage      storage
	steering     steering
	haste        haste
	clock        shardClock
	asked        *ask
	figures      figures
	pins         pins
	digests      digests
	install      *install
	// removal is set once the replica is proved to be out of its group. It then does nothing else.
	removal *job.Removal
}

// Empty returns a replica with no state. It may vote, and waits for a snapshot, a split or Create.
func Empty(env *Env, group base.GroupID, id base.ReplicaID) *Replica {
	return newReplica(env, disk.Replica{Group: group, ID: id}, apply.Meta{})
}

// FromDisk returns a replica as it was stored.
func FromDisk(env *Env, stored disk.Replica) (*Replica, error) {
	if stored.State == nil {
		return newReplica(env, stored, apply.Meta{}), nil
	}
	r := newReplica(env, stored, apply.MetaOf(stored.State))
	shard := r.newShard(r.meta)
	if err := shard.Load(stored.Records); err != nil {
		return nil, err
	}
	r.adopt(shard)
	return r, nil
}

func newReplica(env *Env, stored disk.Replica, meta apply.Meta) *Replica {
	self := base.Member{Node: env.Node, Replica: stored.ID}
	r := &Replica{env: env, group: stored.Group, self: self, meta: meta}
	r.raft = raft.New(&env.Raft, self, meta.Config, stored.Log)
	// A late answer to a read of an earlier life must not match one of this life.
	r.reads.last = raft.ReadID(env.Raft.Rand.Uint64() >> 1)
	return r
}

func (r *Replica) newShard(meta apply.Meta) *apply.Shard {
	return apply.New(meta, r.env.Machines[meta.Space.Machine])
}

// adopt takes on state that the state DB holds in full.
func (r *Replica) adopt(shard *apply.Shard) {
	r.shard, r.meta = shard, shard.Meta()
	r.storage.saved, r.storage.dueAt = r.meta, 0
	r.clock.saw(r.env)
	r.dropCompaction()
	r.account()
	r.figures.stale = true
	r.digests.trail = apply.TrailFrom(r.meta)
	if why := r.unfit(); why != "" {
		r.park(why)
	} else {
		r.unpark()
	}
	r.heedVerdict()
}

// Group returns the replica's group.
func (r *Replica) Group() base.GroupID { return r.group }

// Self returns the replica's name in its group.
func (r *Replica) Self() base.Member { return r.self }

// Descriptor returns the shard as applied here, or false if the replica has no state.
func (r *Replica) Descriptor() (base.Descriptor, bool) { return r.meta.Descriptor, r.shard != nil }

// Status returns the state of the consensus core.
func (r *Replica) Status() raft.Status { return r.raft.Status() }

// SoleVoter reports whether the group needs no other replica to commit.
func (r *Replica) SoleVoter() bool {
	config := r.raft.Config()
	return len(config.Voters) == 1 && !config.Joint() && config.Votes(r.self)
}

// Step takes a message from another replica.
func (r *Replica) Step(m raft.Message) {
	if r.removal != nil || r.lacksRoomFor(m) {
		return
	}
	if r.shard == nil {
		r.stir()
	}
	if r.raft.Step(m); m.Sleep && m.Kind == raft.MsgHeartbeat {
		r.fellAsleep(m.From.Node)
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
	if r.removal != nil {
		return
	}
	r.lull()
	r.raft.Tick()
	r.expireReads()
	r.expireQueued()
	r.expirePins()
	r.watchHandler()
	r.tickHaste()
	r.tickChase()
	r.tickDigests()
	r.tickFigures()
	r.truncate()
}

// Flush acts on all that has happened since the last one. With propose false, commands go on
// queueing: the host sets it only while the log writer is free, so entries grow with the load.
func (r *Replica) Flush(propose bool) {
	defer r.accountBacklog()
	if r.removal != nil {
		r.flushRemoval()
		return
	}
	r.noticeLeadership()
	r.flushInstall()
	r.answerAsk()
	r.answerDigest()
	r.steer()
	if propose && !r.givesWay() {
		r.propose()
	}
	r.confirmByLease()
	r.askForReads()
	r.drainCore()
	r.checkpoint()
	r.startRun()
	r.measure()
}

// noticeLeadership gives up on what rested on a leadership that has ended.
func (r *Replica) noticeLeadership() {
	was, now := r.seen, r.raft.Status()
	r.seen = now
	r.figures.changed = r.figures.changed || was.Established != now.Established
	if was.Term == now.Term && was.Leader == now.Leader {
		return
	}
	r.refuseUnconfirmedReads()
	if was.Role == raft.Leader {
		r.abandonProposals(now.Commit)
		r.refuseWatches(r.notLeader())
		r.steering = steering{}
		r.figures.changed = true
	}
	if now.Role == raft.Leader {
		r.debug("elected")
		r.env.Elected++
		r.stir()
	}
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
	for _, read := range ready.Reads {
		r.confirmReads(read)
	}
	for _, fetch := range ready.Fetches {
		out.Jobs = append(out.Jobs, &job.Fetch{Group: r.group, Replica: r.self.Replica, Fetch: fetch})
	}
	for _, to := range ready.Snapshots {
		out.Snapshots = append(out.Snapshots, SnapshotWanted{r, to, r.seen.Term})
	}
}

// debug notes a rare step. The simulator counts these by their text.
func (r *Replica) debug(event string, attrs ...any) {
	r.env.Logger.Debug(event, append(attrs, "shard", r.group, "term", r.seen.Term)...)
}
