package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/bar/slot"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
)

// Go cannot stop a goroutine, so a handler that hangs keeps its job, and with it the replica's applied state. The
// replica parks, which hands its leadership over. If one call is to blame and can be refused, the replica then has
// that call barred, leaves the state to the job, and makes another from its disk.

// hungTimeouts is how many election timeouts a job may hold the apply lock before the replica parks, and a handler
// may run before it is blamed.
const hungTimeouts = 10

// hurryTicks is how long a job may run before its delta ends at the next handler. Otherwise a batch of slow handlers would
// count as hung and be dropped, on one leader after another.
const hurryTicks = 1

// applyRun is a job that holds the apply lock.
type applyRun struct {
	job *job.Run
	// started is the tick at which a worker was first seen to have the job.
	started int
	// turn is the run of a handler that the job was last seen in, and turnSeen the tick at which it first was.
	turn     slot.Turn
	turnSeen int
	// hung is set once the replica has parked for the job, and blamed once it has named the call.
	hung, blamed bool
	// reload is the job that makes a new state, once this one has been abandoned.
	reload *job.Reload
}

// parkIfHung parks a replica whose handler does not return, so that another replica can lead.
func (r *Replica) parkIfHung() {
	run := r.life.run
	if run == nil || run.blamed {
		return
	}
	if !run.job.Begun() {
		run.started = r.env.Ticks // Waiting for a worker is not the handler's fault.
		return
	}
	if turn := run.job.Turn(); turn != run.turn {
		run.turn, run.turnSeen = turn, r.env.Ticks
	}
	if e := run.job.Evaluation; e != nil && r.env.Ticks-run.started > hurryTicks {
		e.Hurry()
	}
	limit := hungTimeouts * r.env.ElectionTicks
	if r.env.Ticks-run.started <= limit {
		return
	}
	call, running := run.job.CallOf(run.turn)
	switch {
	case running && r.env.Ticks-run.turnSeen >= limit:
		r.blame(call)
	case !run.hung:
		r.parkHung("a handler of machine " + r.meta.Space.Machine + " has not returned")
	}
}

func (r *Replica) parkHung(problem string) {
	r.life.run.hung = true
	// No checkpoint can free the dirty keys now, and they must not hold other shards back.
	r.memory.setDirty(r.env, 0)
	r.park(problem)
}

// blame names the call that hangs. One in a committed entry cannot be refused, so the replica can only wait for it.
func (r *Replica) blame(call bar.Call) {
	r.life.run.blamed = true
	if call.Entry != 0 {
		r.parkHung(fmt.Sprintf("entry %d holds %v, which has not returned; restart the node with a mended build", call.Entry, call))
		return
	}
	r.parkHung(fmt.Sprintf("%v has not returned", call))
	r.life.run.job.Abandon(call)
	r.env.Out.Hung = append(r.env.Out.Hung, call)
}

// reloadIfAbandoned has a new state made in place of one that an abandoned job holds, once no checkpoint is under way.
func (r *Replica) reloadIfAbandoned() {
	run := r.life.run
	if run == nil || !run.blamed || run.job.Abandoned() == nil || run.reload != nil || r.checkpoints.saving != nil {
		return
	}
	run.reload = &job.Reload{Shard: r.env.newShard(r.checkpoints.saved), Want: r.meta}
	r.env.Out.hand(run.reload)
}

// Reloaded takes back a Reload job. The replica goes on as if the abandoned job had never been handed out.
func (r *Replica) Reloaded(j *job.Reload) {
	run := r.life.run
	if run == nil || run.reload != j || r.life.removed() {
		return
	}
	if !j.Reached {
		r.park(fmt.Sprintf("%v has not returned, and applying the log again gave another state; restart the node", *run.job.Abandoned()))
		return
	}
	r.debug(event.ReplicaReloaded)
	r.life.adopt(j.Shard)
	r.life.takeFromApplier()
	r.endChain()
	r.memory.count(r.env, j.Shard)
	// The new state lacks an appeal that no checkpoint had stored, since that is in no entry.
	r.meta = j.Shard.Meta()
	r.resumeIfFit()
}

// obeyBars parks a replica that would otherwise meet a barred entry, and lets it go on once the bar is lifted.
func (r *Replica) obeyBars() {
	if r.env.Bars == nil && r.life.barred == "" || !r.life.idle() {
		return
	}
	why := r.env.Bars.Parks(r.group, r.meta.Applied.Index)
	switch {
	case why != "" && !r.life.parked():
		r.debug(event.BarredEntryParked)
		r.life.barred = why
		r.park(why)
	case why == "" && r.life.barred != "":
		if r.life.problem == r.life.barred {
			r.resume()
		}
		r.life.barred = ""
	}
}
