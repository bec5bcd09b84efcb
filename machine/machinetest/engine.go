package machinetest

import (
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/courier"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
)

const (
	firstSpace = base.ControllerSpace + 1
	// maxRounds bounds the deliveries that one call can set off one after another.
	maxRounds = 100_000
)

// engine stands in for a client's router and a node's host, between shards in memory. It is a route.Starter, so it runs
// the real transactions and errands.
type engine struct {
	t         testing.TB
	disk      *disk.Disk
	now       base.Time
	shards    []*shard
	directory base.Directory

	// started have yet to be tried, and finished to be notified. waiting is in order of arrival.
	started, finished []*route.Call
	waiting           []*parked
	closed            bool
}

// parked is a call that waits.
type parked struct {
	*route.Call
	// seen is what it waits for its key to leave, and due is when it goes on in any case.
	seen base.Revision
	due  base.Time
}

// own reports whether the call is the engine's, and not the test's.
func (p *parked) own() bool {
	return p.Request.Kind == route.Pause || p.Request.SpaceID != 0 && p.Request.Kind != route.Changes
}

func newEngine(t testing.TB, d *disk.Disk) *engine {
	return &engine{
		t: t, disk: d, now: base.TimeOf(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)),
		directory: base.Directory{Complete: true},
	}
}

// Start implements route.Starter.
func (e *engine) Start(call *route.Call) { e.started = append(e.started, call) }

// Abandon implements route.Starter.
func (e *engine) Abandon(call *route.Call, reason error) {
	before := len(e.started) + len(e.waiting)
	e.started = slices.DeleteFunc(e.started, func(c *route.Call) bool { return c == call })
	e.waiting = slices.DeleteFunc(e.waiting, func(p *parked) bool { return p.Call == call })
	if len(e.started)+len(e.waiting) < before {
		e.finish(call, route.Outcome{Err: route.Failed(false, reason)})
	}
}

func (e *engine) finish(call *route.Call, outcome route.Outcome) {
	call.Outcome = outcome
	e.finished = append(e.finished, call)
}

// run goes on until all that is left waits for a call or for the clock.
func (e *engine) run() {
	for range maxRounds {
		e.serve()
		if e.closed || !e.startErrands() {
			return
		}
	}
	e.t.Errorf("machinetest: at %v, messages keep setting each other off with no Delay", e.now.Std())
}

// serve lets the waiting calls that have been woken go ahead of new ones, oldest first.
func (e *engine) serve() {
	for {
		e.noteChanges()
		switch woken := slices.IndexFunc(e.waiting, func(p *parked) bool { return p.due <= e.now }); {
		case woken >= 0:
			if e.resume(e.waiting[woken]) {
				e.waiting = slices.Delete(e.waiting, woken, woken+1)
			}
		case len(e.finished) > 0:
			call := e.finished[0]
			e.finished = e.finished[1:]
			call.Notify()
		case len(e.started) > 0:
			p := &parked{Call: e.started[0]}
			e.started = e.started[1:]
			if !e.attempt(p) {
				e.waiting = append(e.waiting, p)
			}
		default:
			return
		}
	}
}

func (e *engine) noteChanges() {
	for _, s := range e.shards {
		e.wakeReaders(s)
		for _, change := range s.takeChanged() {
			for _, p := range e.waiting {
				concerned := change.Freed && wire.Obstructed(p.seen) || !wire.Obstructed(p.seen) && change.Writes+len(change.IdempotencyKeys) > 0
				if concerned && p.Request.Kind != route.Changes && p.Request.Key == change.Key && p.Request.Space == s.Meta().Space.Name {
					p.due = e.now
				}
			}
		}
	}
}

// resume lets a waiting call go on, and reports whether it has finished.
func (e *engine) resume(p *parked) bool {
	if kind := p.Request.Kind; kind == route.Pause || kind == route.Await {
		e.finish(p.Call, route.Outcome{})
		return true
	}
	return e.attempt(p)
}

// attempt tries a call once, and reports whether that was the last time.
func (e *engine) attempt(p *parked) bool {
	request := &p.Request
	if request.Kind == route.Pause && !e.closed {
		p.due = e.now.Add(request.Length)
		return false
	}
	s, err := e.admit(request)
	if err != nil {
		e.finish(p.Call, route.Outcome{Err: route.Failed(false, err)})
		return true
	}
	if request.Kind == route.Describe {
		e.finish(p.Call, route.Outcome{Space: s.Meta().Space})
		return true
	}
	if request.Kind == route.Changes {
		return e.attemptChanges(p, s)
	}
	result, held := wire.Waited(request.Seen, request.Length), false
	if request.Kind != route.Await {
		result, err = s.runOnce(request)
	}
	if err == nil && result.Status == wire.Waiting {
		seen, wait := result.Waited()
		p.seen, p.due = seen, max(e.now.Add(wait), e.now+1)
		held, err = s.watch(request.Key, seen)
	}
	switch {
	case err != nil:
		e.finish(p.Call, route.Outcome{Err: route.Failed(true, err)})
	case result.Status != wire.Waiting:
		e.finish(p.Call, route.OutcomeOf(s.machine.Name(), result))
	case !held:
		p.due = e.now
		return false
	default:
		return false
	}
	return true
}

// admit returns the shard for a request, unless a client or a node would refuse that.
func (e *engine) admit(request *route.Request) (*shard, error) {
	if e.closed {
		return nil, errEnded
	}
	s, err := e.shardOf(request.Space)
	if err != nil {
		return nil, err
	}
	return s, s.vet(request)
}

// startErrands reports whether any was due.
func (e *engine) startErrands() (started bool) {
	for _, s := range e.shards {
		for _, errand := range s.errands() {
			errand.Patience, started = wire.MaxWait, true // Nobody here waits to hear what holds it up.
			(&courier.Courier{Calls: e, Spaces: e}).Start(errand, func(ending agenda.Ending) { s.ended = append(s.ended, ending) })
		}
	}
	return started
}

func (e *engine) nextStop(end base.Time) base.Time {
	for _, s := range e.shards {
		if timer := s.Meta().NextTimer; timer != 0 {
			end = min(end, max(timer, e.now+1))
		}
	}
	for _, p := range e.waiting {
		end = min(end, p.due)
	}
	return end
}

func (e *engine) moveTo(now base.Time) {
	e.now = now
	for _, s := range e.shards {
		s.fireTimers()
	}
	e.run()
}

// close fails the calls that wait.
func (e *engine) close() {
	e.closed = true
	for _, p := range slices.Clone(e.waiting) {
		e.Abandon(p.Call, errEnded)
	}
	e.run()
	if err := e.disk.Close(); err != nil {
		e.t.Errorf("machinetest: %v", err)
	}
}
