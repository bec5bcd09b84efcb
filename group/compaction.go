package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
)

// takeCompaction keeps an FSM's new image for the next checkpoint, which is then due.
func (r *Replica) takeCompaction(run *job.Run) {
	if run.NotCompacted != nil {
		r.env.Logger.Error("an FSM's journal cannot be shortened, so its restarts take ever longer",
			"shard", r.group, "machine", r.meta.Space.Machine, "why", base.PrivateQuotes(run.NotCompacted.Error()))
	}
	if run.Compaction != nil {
		r.debug("FSM wrote an image")
		r.dropCompaction()
		r.storage.compaction, run.Compaction = run.Compaction, nil
	}
}

// dropCompaction lets go of an image whose state is being replaced or deleted.
func (r *Replica) dropCompaction() {
	if c := r.storage.compaction; c != nil {
		r.storage.compaction = nil
		r.handOut(&job.Discard{Stage: c})
	}
}
