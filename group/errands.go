package group

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
)

// Errands is work that a leader wants done on other shards. Each must come back to ErrandEnded, for as long as WantsErrands
// says so.
type Errands struct {
	Group base.GroupID
	Of    *agenda.Agenda
	Due   []agenda.Errand
}

// errands is what a leader knows of its shard's agenda between jobs.
type errands struct {
	apply.Errands
	// ended are for the next job to take back.
	ended []agenda.Ending
}

func (e *errands) due(elapsed time.Duration) bool {
	return len(e.ended) > 0 || e.More && e.Next <= elapsed
}

// elapsed is the time by which errands are planned.
func (e *Env) elapsed() time.Duration { return time.Duration(e.Ticks) * e.Tick }

// leading returns the replica's role, for a job that starts at the shard's time now.
func (r *Replica) leading(now base.Time) apply.Leading {
	if r.seen.Role != raft.Leader {
		return apply.Leading{}
	}
	clock := agenda.Clock{Elapsed: r.env.elapsed(), Now: now, Timeout: time.Duration(r.env.ElectionTicks) * r.env.Tick}
	return apply.Leading{Term: r.seen.Term, Clock: clock, Turn: r.env.Tick}
}

// errandsNeedJob reports whether a leader has to look at its agenda. The caller must hold the apply lock.
func (r *Replica) errandsNeedJob() bool {
	return r.seen.Established && (r.leader.errands.due(r.env.elapsed()) || r.life.shard.LacksAgenda(r.seen.Term))
}

// takeErrands passes on the errands that a job has found due.
func (r *Replica) takeErrands(run *job.Run) {
	if r.seen.Role != raft.Leader || r.seen.Term != run.Leading.Term {
		return
	}
	e := &r.leader.errands
	if run.Errands.Of == nil {
		e.ended, e.More = append(run.Ended, e.ended...), false
		if !r.life.parked() {
			e.ended = nil // The shard has no agenda that they could belong to.
		}
		return
	}
	if was, now := e.Backlog, run.Errands.Backlog; was != now && (e.Epoch != run.Errands.Epoch || !proto.Equal(was, now)) {
		r.stats.changed = true
	}
	e.Errands = run.Errands
	if len(e.Due) > 0 {
		r.env.Out.Errands = append(r.env.Out.Errands, Errands{r.group, e.Of, e.Due})
		e.Due = nil
	}
}

// WantsErrands reports whether the errands of that agenda are still of use.
func (r *Replica) WantsErrands(of *agenda.Agenda) bool {
	return !r.life.removed() && r.leader.errands.Of == of
}

// ErrandEnded takes back an errand of that agenda.
func (r *Replica) ErrandEnded(of *agenda.Agenda, ending agenda.Ending) {
	if r.WantsErrands(of) {
		r.leader.errands.ended = append(r.leader.errands.ended, ending)
	}
}

// Messages counts the shard's messages that wait, that are overdue among those, and that have failed. Only a leader
// knows of any.
func (r *Replica) Messages() (waiting, overdue, failed int) {
	e := &r.leader.errands
	return e.Waiting, int(e.Backlog.GetOverdue()), int(e.Backlog.GetFailed())
}
