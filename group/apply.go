package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// startRun hands the apply lock to a job. The job gets the committed entries up to the next structural
// one, and the reads that those entries satisfy. If takesCommands is set it may also get commands to evaluate.
// A structural entry is applied here, on the loop.
func (r *Replica) startRun(takesCommands bool) {
	r.reloadIfAbandoned()
	r.obeyBars()
	// The left shard of a merge takes the right one's records on the loop, whenever it gets to the commit.
	if !r.life.idle() || r.meta.Frozen() && r.recallRecords() || r.life.parked() {
		return
	}
	entries := r.raft.Applicable(r.env.ApplyBytes)
	structural := slices.IndexFunc(entries, func(e raft.Entry) bool { return e.Kind == raft.EntryStructural })
	if structural == 0 && r.checkpoints.saving == nil {
		r.applyStructural(entries[0])
		return
	}
	if structural >= 0 {
		entries = entries[:structural]
	}
	tidying := r.tidying()
	if len(entries) > 0 && !tidying.Due() && r.mayGather() {
		return
	}
	// The controller is exempt, so that an operator can act on a node that is short of memory.
	if len(entries) > 0 && r.env.AwaitsCheckpoints() && r.group != base.ControllerGroup {
		r.debug(event.ApplyPaused)
		entries = nil
	}
	now, applied := r.now(), r.meta.Applied.Index+base.Index(len(entries))
	reads := r.reads.takeReady(applied, now, r.turnAwayPremature)
	var evaluation *job.Evaluation
	if takesCommands {
		evaluation = r.nextEvaluation(applied)
	}
	probes := r.watches.Probes()
	if len(entries) == 0 && len(reads) == 0 && len(probes) == 0 && evaluation == nil && !tidying.Due() && !r.errandsNeedJob() {
		return
	}
	r.life.shard.GrowReadCache(min(r.env.ReadCacheBytes-r.env.CachedBytes, r.env.ApplyBytes))
	run := &job.Run{
		Group: r.group, Shard: r.life.shard, Entries: entries, AnswerFrom: r.proposals.firstAwaited(),
		Reads: reads, Now: now, Unwatch: r.watches.TakeReleased(), Probes: probes, Evaluation: evaluation,
		Journal: apply.JournalLimit{MinBytes: r.env.JournalBytes, Replica: r.self.Replica}, Tidying: tidying,
	}
	run.Leading, run.Ended, r.leader.errands.ended = r.leading(now), r.leader.errands.ended, nil
	run.Bars = r.env.Bars
	run.Tracing = r.tracing(applied)
	run.Misread = r.schema.foreseen
	run.Feeding = apply.Feeding{Term: r.seen.Term, PageBytes: r.env.ChangePageBytes, Followed: !r.leader.followers.Empty()}
	if len(entries) > 0 {
		// The entries count as dirty from now, or thousands of jobs could start before the first had made anything so.
		r.memory.setDirty(r.env, r.memory.dirty+r.raft.LogBytes(r.meta.Applied.Index)-r.raft.LogBytes(applied))
	}
	r.life.lendToApplier(&applyRun{job: run, started: r.env.Ticks})
	r.ranAt = r.env.Ticks
	r.env.Out.hand(run)
}

// mayGather reports whether a follower can leave its committed entries until more have come. It can if
// nothing waits for them, since a job for many costs little more than a job for one.
func (r *Replica) mayGather() bool {
	if r.seen.Role != raft.Follower || r.env.Ticks-r.ranAt >= r.env.GatherTicks {
		return false
	}
	awaited := r.replies.pending() || r.witness.Asked() || r.raft.Asleep() || r.env.Raft.Congested || r.group == base.ControllerGroup
	// A follower whose backlog is full turns entries away, and its leader would then wait for the gathering to end.
	room := min(r.env.GatherBytes, r.env.Raft.MaxBacklogBytes/2)
	return !awaited && r.raft.LogBytes(r.meta.Applied.Index) < room && r.raft.OnlyCommandsUnapplied()
}

// Ran takes the apply lock back from a job, and acts on what the job did.
func (r *Replica) Ran(run *job.Run) {
	if r.life.run == nil || r.life.run.job != run || r.life.removed() || run.Abandoned() != nil {
		return
	}
	wasBlank := r.meta.Blank
	r.publish()
	if wasBlank && !r.meta.Blank {
		r.judgeBuild() // If the build is refused, the job has parked already.
	}
	r.recordSteps(run.Outcome.Steps...)
	r.answerProposals(run.Outcome.Answers)
	r.wakeFollowers(run.Written)
	r.wakeWatches(run)
	r.keepCompaction(run)
	r.reportMisfire(run.Outcome.Misfired)
	if run.Outcome.Parked != "" {
		r.park(run.Outcome.Parked)
	} else if r.life.hung() {
		r.resumeIfFit()
	}
	r.takeErrands(run)
	for i, w := range r.reads.takeAnswering() {
		r.answerRead(w, run.Reads[i])
	}
	r.life.takeFromApplier()
	if r.leader.chain.last <= r.meta.Applied.Index {
		r.leader.chain = deltaChain{}
	}
	if run.Evaluation != nil {
		r.proposeDelta(run.Evaluation)
	}
	r.memory.count(r.env, r.life.shard)
	r.countBacklog()
}

// publish lets what the shard has applied take effect outside it.
func (r *Replica) publish() {
	was := r.meta
	r.meta = r.life.shard.Meta()
	if r.meta.Applied == was.Applied {
		return
	}
	r.raft.Applied(r.meta.Applied.Index)
	r.raft.Evict(r.env.CacheBytes)
	r.checkpoints.schedule(r.env)
	r.stats.noteChange(&was, &r.meta)
	// The time may have stood still, under the first format or with no timers. Timers that were set meanwhile
	// count from now, and not from when it last moved.
	firstTimer := was.NextTimer == 0 && r.meta.NextTimer != 0
	if r.meta.Time != was.Time || r.meta.Format != was.Format || firstTimer {
		r.clock.saw(r.env)
	}
	if r.meta.Epoch != was.Epoch {
		r.refuseWatches(refusal.New(refusal.WrongShard, "shard %d has been split or merged", r.group))
	}
	if r.meta.Changes.Setting != was.Changes.Setting {
		r.releaseFollowers()
	}
}

// countBacklog brings up to date the replica's share of the entries and deltas that wait to be applied.
// A parked replica's entries would never drain, so they are left out, or they would hold other shards back.
func (r *Replica) countBacklog() {
	backlog, deltas := 0, 0
	if r.life.stage == active {
		backlog, deltas = r.raft.LogBytes(r.meta.Applied.Index), r.leader.chain.bytes
	}
	r.memory.setBacklog(r.env, backlog)
	r.memory.setDeltas(r.env, deltas)
	r.countLog()
}
