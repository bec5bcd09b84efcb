// Package courier carries out the errands of the shards that a node leads: it delivers their messages and resolves
// their transactions, by calls on other shards. It does no I/O, and keeps nothing that matters, since a shard makes
// every errand again until its own state shows it done.
package courier

import (
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
)

// Spaces is what a node knows of spaces, by ID.
type Spaces interface {
	// Name returns "" for a space that the node has not heard of.
	Name(base.SpaceID) string
	// Dropped reports whether a space is gone for good.
	Dropped(base.SpaceID) bool
}

// Courier starts errands.
type Courier struct {
	Calls  route.Starter
	Spaces Spaces
	// Reviewed promises that each Run is reviewed at every tick, so that an unhurried report can wait for that.
	Reviewed bool
}

// Run is an errand under way. It first calls the other keys, then reports to its own, and last waits for whatever has
// held it up.
type Run struct {
	*Courier
	errand agenda.Errand
	done   func(agenda.Ending)

	// calls are those of the present step, of which left have not finished.
	calls []*route.Call
	left  int
	// result is the latest that another key gave, and failure the latest reason for which one gave none.
	result    *pb.ErrandResult
	spaceGone bool
	failure   error
	// reportHeld is set while an unhurried report waits for the next Review.
	reportHeld bool
	over       bool
}

var errCancelled = errors.New("the errand is no longer wanted")

// Start begins an errand, and calls done when it has ended, unless it is cancelled first.
func (c *Courier) Start(errand agenda.Errand, done func(agenda.Ending)) *Run {
	r := &Run{Courier: c, errand: errand, done: done, calls: make([]*route.Call, 0, len(errand.To)), left: len(errand.To) + 1}
	for _, to := range errand.To {
		r.call(to, route.Request{Operation: errand.Operation, Argument: errand.Argument}, func(outcome route.Outcome) {
			r.called(to, outcome)
		})
	}
	r.countDown()
	return r
}

func (r *Run) gone(space base.SpaceID) bool { return space == 0 || r.Spaces.Dropped(space) }

// call makes a request of a key, and passes on its outcome unless the errand has been cancelled.
func (r *Run) call(to base.Address, request route.Request, then func(route.Outcome)) {
	request.Space, request.SpaceID, request.Key = r.Spaces.Name(to.Space), to.Space, to.Key
	if request.Space == "" || r.gone(to.Space) {
		then(route.Outcome{Err: fmt.Errorf("its leader's node has not heard of space %d", to.Space)})
		return
	}
	call := &route.Call{Request: request}
	call.Notify = func() {
		if !r.over {
			then(call.Outcome)
		}
	}
	r.calls = append(r.calls, call)
	r.Calls.Start(call)
}

func (r *Run) called(to base.Address, outcome route.Outcome) {
	switch {
	case outcome.Err == nil:
		r.result = new(pb.ErrandResult)
		if err := r.result.UnmarshalVT(outcome.Result); err != nil {
			r.failure = err
		}
	case r.gone(to.Space):
		r.spaceGone = true
	default:
		r.failure = outcome.Err
	}
	r.countDown()
}

// countDown reports once every key has answered. If one has failed to, nothing is reported.
func (r *Run) countDown() {
	r.left--
	if r.left > 0 {
		return
	}
	r.calls = r.calls[:0]
	e := &r.errand
	switch {
	case r.failure != nil || e.Then == "" || r.result.GetIdle():
		r.await()
	case e.Unhurried && r.Reviewed:
		r.reportHeld = true
	default:
		r.report()
	}
}

func (r *Run) report() {
	e := &r.errand
	e.Report.Result, e.Report.SpaceGone = r.result, r.spaceGone
	r.call(e.From, route.Request{Operation: e.Then, Argument: wire.Encode(e.Report)}, func(outcome route.Outcome) {
		r.failure = outcome.Err
		r.await()
	})
}

// await ends the errand, once the key that has held it up has changed, if that is worth waiting for.
func (r *Run) await() {
	ending := agenda.Ending{Task: r.errand.Task, Why: r.result.GetWhy()}
	wait := time.Duration(r.result.GetWaitUs()) * time.Microsecond
	switch {
	case r.failure != nil:
		ending.Why = r.failure.Error()
	case r.result != nil && r.result.Seen != nil:
		request := route.Request{Kind: route.Await, Seen: base.Revision(r.result.GetSeen()), Length: min(wait, r.errand.Patience)}
		r.call(r.errand.To[0], request, func(outcome route.Outcome) {
			ending.Timed = outcome.Err == nil
			r.end(ending)
		})
		return
	case wait > 0:
		ending.Timed, ending.Wait = true, wait
	}
	r.end(ending)
}

func (r *Run) end(ending agenda.Ending) {
	done := r.done
	*r = Run{over: true}
	done(ending)
}

// Over reports whether the errand has ended or been cancelled.
func (r *Run) Over() bool { return r.over }

// Cancel gives the errand up.
func (r *Run) Cancel() {
	for _, call := range r.calls {
		r.Calls.Abandon(call, errCancelled)
	}
	*r = Run{over: true}
}

// Review must be called at each tick. It sends a report that was held, so that many share an entry. It also ends the
// errand's calls to spaces that have been dropped, which might otherwise be tried for ever.
func (r *Run) Review() {
	if r.reportHeld {
		r.reportHeld = false
		r.report()
	}
	for _, call := range r.calls {
		if r.gone(call.Request.SpaceID) {
			r.Calls.Abandon(call, errCancelled)
		}
	}
}
