package host

import (
	"fmt"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/logdb"
)

// A node whose write has not returned for this many election timeouts goes silent, so that others
// take over. The state DB gets longer, since a big checkpoint may wait for compactions.
const (
	logStallTimeouts   = 2
	stateStallTimeouts = 20
)

// writers follows the log writer and the state writer. Each has at most one job at a time.
type writers struct {
	log *job.Append
	// syncs is whom to tell when log is done.
	syncs    []group.Sync
	logSince int

	state      job.Job
	stateSince int
	changes    []*job.Change
	installs   []job.Job

	stalled bool
}

// flushJobs hands out the work that replicas want. All writes to the log that have gathered since
// the last sync go in one job, so batches grow with the load and need no timer.
func (h *Host) flushJobs(out *Effects) {
	w, box := &h.writers, &h.env.Out
	if w.log == nil && len(box.Writes) > 0 {
		w.log, w.logSince = &job.Append{Writes: box.Writes}, h.env.Ticks
		w.syncs, box.Syncs, box.Writes = box.Syncs, w.syncs[:0], make([]logdb.Write, 0, len(box.Writes))
		out.Jobs = append(out.Jobs, w.log)
	}
	for _, j := range box.Jobs {
		if j.Pool() == job.State {
			w.installs = append(w.installs, j)
		} else {
			out.Jobs = append(out.Jobs, j)
		}
	}
	clear(box.Jobs)
	box.Jobs = box.Jobs[:0]
	for _, change := range box.Changes {
		if r := change.Removal; r != nil {
			h.replicas.tombstones[r.Group] = max(r.Next, h.replicas.tombstones[r.Group])
		}
	}
	w.changes, box.Changes = append(w.changes, box.Changes...), nil
	if w.state == nil {
		w.state, w.stateSince = h.nextStateJob(), h.env.Ticks
		if w.state != nil {
			out.Jobs = append(out.Jobs, w.state)
		}
	}
}

// nextStateJob returns the next job for the state writer, or nil. A snapshot's install goes ahead of waiting
// changes, which is safe because no span is in both.
func (h *Host) nextStateJob() job.Job {
	w := &h.writers
	if len(w.installs) > 0 {
		next := w.installs[0]
		w.installs[0], w.installs = nil, w.installs[1:]
		return next
	}
	save := &job.Save{}
	for bytes := 0; len(w.changes) > 0 && bytes < h.tuning.SaveBytes; w.changes = w.changes[1:] {
		save.Changes, bytes = append(save.Changes, w.changes[0]), bytes+w.changes[0].Bytes()
		w.changes[0] = nil
	}
	if len(save.Changes) == 0 {
		return nil
	}
	return save
}

// Done takes back a job that ran without error.
func (h *Host) Done(done job.Job) {
	wasPaused := h.env.AwaitsCheckpoints()
	h.takeBack(done)
	if wasPaused && !h.env.AwaitsCheckpoints() {
		for _, s := range h.replicas.awake {
			h.touch(s) // It may be waiting for the memory that the job has freed.
		}
	}
}

func (h *Host) takeBack(done job.Job) {
	switch j := done.(type) {
	case *job.Append:
		h.lineage.Synced(j.Commits)
		h.appended()
	case *job.Remember:
		h.lineage.Written()
	case *job.Save:
		h.saved(j)
	case *job.Install:
		h.writers.state = nil
		s := h.touch(h.replicas.byGroup[j.Meta.Group])
		s.Installed(j)
		for _, id := range j.Absorbed {
			h.forget(id)
		}
		h.index(s)
	case *job.Run:
		h.noteMisconduct(j)
		if j.Evaluation != nil {
			// A replica that proposes the delta counts it as its own from here on.
			h.env.Deltas.Add(-j.Evaluation.Bytes)
		}
		if s := h.replicas.byGroup[j.Group]; s != nil {
			if j.Evaluation != nil && j.Evaluation.Delta != nil {
				h.replicas.starved.served(s)
			}
			h.touch(s).Ran(j)
			h.index(s)
		}
		// An image that is still here was not taken by a replica, because that is gone.
		if j.Compaction != nil {
			h.env.Out.Jobs = append(h.env.Out.Jobs, &job.Discard{Stage: j.Compaction})
		}
	case *job.Reload:
		if s := h.replicas.byGroup[j.Want.Group]; s != nil {
			h.touch(s).Reloaded(j)
		}
	case *job.KeepBars:
		h.handlers.keeping = false
	case *job.Fetch:
		if s := h.replicas.byGroup[j.Group]; s != nil {
			h.touch(s).Fetched(j)
		}
	case *job.Measure:
		if s := h.replicas.byGroup[j.Shard.Group]; s != nil {
			h.touch(s).Measured(j)
		}
	case *job.ReadLog:
		j.Then(j.Entries)
	case *job.Discard, *job.Unpin:
	default:
		panic(fmt.Sprintf("a job of type %T came back", done))
	}
}

func (h *Host) appended() {
	w := &h.writers
	for _, sync := range w.syncs {
		if s := h.replicas.byGroup[sync.Replica.Group()]; s != nil && s.Replica == sync.Replica {
			h.touch(s).Synced(sync.Seq)
		}
	}
	clear(w.syncs)
	w.log = nil
}

func (h *Host) saved(save *job.Save) {
	h.writers.state, h.snapshots.waiting = nil, 0
	for _, change := range save.Changes {
		s := h.touch(h.replicas.byGroup[change.Group])
		after := s.Saved(change)
		for _, ended := range after.Ended {
			h.forget(ended.Group())
		}
		if h.holds(s) {
			h.index(s)
		}
		if after.Born != nil {
			h.index(h.touch(h.replicas.byGroup[after.Born.Group()]))
		}
	}
}

// watchWriters notices a disk that has stopped answering, and one that answers again.
func (h *Host) watchWriters() {
	w := &h.writers
	waited := func(since, timeouts int) bool { return h.env.Ticks-since > timeouts*h.tuning.ElectionTicks }
	stalled := w.log != nil && waited(w.logSince, logStallTimeouts) || w.state != nil && waited(w.stateSince, stateStallTimeouts)
	switch {
	case stalled && !w.stalled:
		h.env.Logger.Warn(string(event.DiskStalled))
		h.each(func(s *slot) { s.StepDown() })
	case w.stalled && !stalled:
		h.env.Logger.Info("the disk answers again")
	}
	w.stalled = stalled
}
