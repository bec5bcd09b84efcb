package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
)

// A shard's stored reply records and timers are only cached in memory. They grow there only as the shard is written, so
// each checkpoint is followed by a look at the node's budgets, and by a job that sheds them if those are spent.

// tidying returns what the next job is to do about that. The caller must hold the apply lock, and start the job if
// any of it is due.
func (r *Replica) tidying() apply.Tidying {
	env, u := r.env, &r.memory
	// Half the budget is left for the timers that are set later.
	t := apply.Tidying{TimerBytes: max(1, env.TimerBytes/(2*max(1, env.totals.timerShards)))}
	if u.justSaved {
		u.justSaved = false
		t.ShedTimers = env.totals.timers > env.TimerBytes && u.timers > t.TimerBytes
		// A structural entry that is on its way may need all the records.
		t.ShedRecords = env.totals.records > env.RecordBytes && u.records > 0 && !r.meta.Merging() && r.raft.OnlyCommandsUnapplied()
	}
	if t.ShedRecords {
		r.debug(event.RecordsShed)
	}
	if t.ShedTimers {
		r.debug(event.TimersShed)
	}
	return t
}

// recallRecords starts a job that reads in the shard's absent reply records, for a split or a merge, and reports
// whether there were any. It runs no handler, so even a parked replica can. The caller must hold the apply lock.
func (r *Replica) recallRecords() bool {
	if !r.life.shard.HasAbsentRecords() {
		return false
	}
	r.debug(event.RecordsRecalled)
	run := &job.Run{Group: r.group, Shard: r.life.shard, Tidying: apply.Tidying{RecallRecords: true}}
	r.life.lendToApplier(&applyRun{job: run, started: r.env.Ticks})
	r.env.Out.hand(run)
	return true
}
