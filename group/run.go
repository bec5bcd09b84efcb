package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// hungTimeouts is how many election timeouts a job may hold the baton before the replica parks.
const hungTimeouts = 10

// running is the job that holds the baton.
type running struct {
	job *job.Run
	// reads match job.Reads, unless they have been refused meanwhile.
	reads   []read
	started int
	hung    bool
}

// idle reports whether the replica holds the baton and may use it.
func (r *Replica) idle() bool {
	return r.shard != nil && r.running == nil && r.storage.structural == nil && r.install == nil
}

// startRun hands the baton to a job, with the committed entries up to the next structural one and
// the reads that those entries satisfy.
func (r *Replica) startRun() {
	if !r.idle() || r.parked != "" {
		return
	}
	entries := r.raft.Applicable(r.env.ApplyBytes)
	if len(entries) > 0 && entries[0].Kind == raft.EntryStructural && r.storage.saving == nil {
		r.applyStructural(entries[0])
		return
	}
	if end := slices.IndexFunc(entries, func(e raft.Entry) bool { return e.Kind == raft.EntryStructural }); end >= 0 {
		entries = entries[:end]
	}
	if r.mayGather(entries) {
		return
	}
	if r.throttled() && len(entries) > 0 {
		r.debug("apply paused for checkpoints")
		entries = nil
	}
	applied := r.meta.Applied.Index
	if len(entries) > 0 {
		applied = entries[len(entries)-1].Index
	}
	now := r.now()
	waiting, reads := r.takeReads(applied, now)
	if len(entries) == 0 && len(reads) == 0 {
		return
	}
	r.shard.MayRecall(min(r.env.RecallBytes-r.env.RecalledBytes, r.env.ApplyBytes))
	run := &job.Run{
		Group: r.group, Shard: r.shard, Entries: entries, AnswerFrom: r.proposals.firstAwaited(),
		Reads: reads, Now: now, Unwatch: r.watches.takeDropped(),
		Journal: apply.JournalLimit{MinBytes: r.env.JournalBytes, Replica: r.self.Replica},
	}
	r.running, r.ranAt = &running{job: run, reads: waiting, started: r.env.Ticks}, r.env.Ticks
	r.env.Out.Jobs = append(r.env.Out.Jobs, run)
}

// mayGather reports whether a follower can leave entries until more have come. Nothing waits for
// them, and a job for many costs little more than a job for one.
func (r *Replica) mayGather(entries []raft.Entry) bool {
	if r.seen.Role != raft.Follower || r.env.Ticks-r.ranAt >= r.env.GatherTicks || len(entries) == 0 {
		return false
	}
	awaited := r.pendingBytes > 0 || r.digests.ask != nil || r.raft.Asleep() || r.env.Raft.Congested || r.group == base.ControllerGroup
	return !awaited && r.raft.LogBytes(r.meta.Applied.Index) < r.env.GatherBytes && r.raft.OnlyCommandsUnapplied()
}

// Ran takes the baton back.
func (r *Replica) Ran(run *job.Run) {
	if r.running == nil || r.running.job != run || r.removal != nil {
		return
	}
	r.show()
	r.follow(run.Outcome.Steps...)
	r.answerProposals(run.Outcome.Answers, r.meta.Applied.Index)
	r.wakeWatches(run.Outcome.Changed)
	r.takeCompaction(run)
	if m := run.Outcome.Misfired; m != nil && r.seen.Role == raft.Leader {
		r.env.Logger.Warn("a timer's handler failed, and the timer is spent",
			"shard", r.group, "key", base.Private(m.Key), "timer", m.Timer, "why", base.Private(m.Why))
	}
	if run.Outcome.Parked != "" {
		r.park(run.Outcome.Parked)
	} else if r.running.hung {
		r.unpark()
	}
	for i, w := range r.running.reads {
		r.answerRead(w, run.Reads[i])
	}
	r.running = nil
	r.account()
}

// show lets what the shard has applied take effect outside it.
func (r *Replica) show() {
	was := r.meta
	r.meta = r.shard.Meta()
	if r.meta.Applied == was.Applied {
		return
	}
	r.raft.Applied(r.meta.Applied.Index)
	r.raft.Evict(r.env.CacheBytes)
	if r.storage.dueAt == 0 {
		// Shards that all checkpointed together would stall the node's calls.
		r.storage.dueAt = r.env.Ticks + 1 + r.env.CheckpointTicks - r.env.Raft.Rand.IntN(r.env.CheckpointTicks/2+1)
	}
	if r.meta.Newer(was.Descriptor) || r.meta.MergesOver != was.MergesOver || r.meta.Version != was.Version {
		r.figures.changed = true
	}
	if r.meta.Format != was.Format || r.meta.Ahead != was.Ahead {
		r.figures.changed = true
	}
	if r.meta.Time != was.Time {
		r.clock.saw(r.env)
	}
	r.figures.changed = r.figures.changed || r.meta.Loading != was.Loading
	if r.meta.Epoch != was.Epoch {
		r.figures.traffic = traffic{}
		r.refuseWatches(refusal.New(refusal.WrongShard, "shard %d has been split or merged", r.group))
	}
}

// accountBacklog brings up to date the replica's share of the entries that wait in memory to be
// applied. A parked replica's would never drain, so they must not hold other shards back.
func (r *Replica) accountBacklog() {
	backlog := 0
	if r.parked == "" && r.removal == nil && r.shard != nil {
		backlog = r.raft.LogBytes(r.meta.Applied.Index)
	}
	r.env.backlogBytes += backlog - r.backlogBytes
	r.backlogBytes, r.env.Raft.Congested = backlog, r.env.backlogBytes > r.env.NodeBacklogBytes
}

func (r *Replica) hung() bool { return r.running != nil && r.running.hung }

// watchHandler parks a replica whose handler does not return, so that another replica can lead.
func (r *Replica) watchHandler() {
	switch {
	case r.running == nil || r.running.hung:
	case !r.running.job.Begun():
		r.running.started = r.env.Ticks // waiting for a worker is not the handler's fault
	case r.env.Ticks-r.running.started > hungTimeouts*r.env.ElectionTicks:
		r.running.hung = true
		r.setDirtyBytes(0) // no checkpoint can free them, and they must not hold other shards back
		r.park("a handler of machine " + r.meta.Space.Machine + " has not returned")
	}
}

// park stops applying. The replica still votes and appends, but leads only until it can hand over.
// Any key or handler's text in why must be in quotes, by which the log knows to withhold it.
func (r *Replica) park(why string) {
	r.env.Logger.Error("replica parked", "shard", r.group, "machine", r.meta.Space.Machine, "why", base.PrivateQuotes(why))
	r.parked, r.figures.changed = why, true
	r.refuseAll(r.whyParked())
	r.Reconsider()
}

// Parked reports whether the replica has stopped applying.
func (r *Replica) Parked() bool { return r.parked != "" }

func (r *Replica) unpark() {
	r.parked, r.figures.changed = "", r.figures.changed || r.parked != ""
	r.Reconsider()
}
