package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// Router holds one client's calls and all that it knows of the cluster. It is not safe for
// concurrent use, and no method blocks.
type Router struct {
	opts Options
	now  Clock
	out  Effects

	spaces map[string]*space
	// searching holds the spaces that want a locate or have one out.
	searching []*space
	// source is where the last useful answer to a locate came from: see nextSource.
	source int

	// nodes is in the order that they were met.
	nodes    []*node
	nodeByID map[base.NodeID]*node

	// ready holds pipelines that may have something to send, and resting those that wait to retry.
	ready, resting []*pipeline
	parcels        map[uint64]*parcel
	// held is the watches that nodes have taken, and that count against no budget here.
	held    map[uint64]*parcel
	locates []*locate
	// holdbacks hold the calls that two nodes have died under.
	holdbacks []*holdback
	pauses    pauses
	// closed is why the router takes no more calls, if it does not.
	closed error
	// lastID numbers parcels and locates.
	lastID uint64

	// restEnds is when the first resting pipeline wakes, and sweepAt when timeouts are next checked.
	restEnds, sweepAt alarm

	key, position []byte // scratch
}

// Clock is the time of a turn.
type Clock struct {
	// Wall stamps births. It may be wrong, and may jump.
	Wall base.Time
	// Elapsed times waits. It counts from any fixed moment in the past, and never goes back.
	Elapsed time.Duration
}

// Effects is what the driver must do after a turn.
type Effects struct {
	// Sends go on the stream to their node, which the driver opens if there is none.
	Sends   []Send
	Locates []Locate
	Hangups []Hangup
	// Finished calls have their Outcome, and are the driver's again.
	Finished []*Call
	// Wake is the Clock.Elapsed at which the router needs a turn, or zero if it needs none.
	Wake time.Duration
}

// Send is a parcel for a node. The driver must never deliver it twice.
type Send struct {
	Node   base.NodeID
	Parcel *sharddpb.Parcel
}

// Hangup tells the driver to close its stream to a node that has gone silent, and then to report
// Broken or Unsent with this cause. Only the driver knows which of the two it is.
type Hangup struct {
	Node  base.NodeID
	Cause error
}

// alarm is a reading of Clock.Elapsed, or zero if it is not set.
type alarm time.Duration

func (a *alarm) setBy(t time.Duration) {
	if t != 0 && (*a == 0 || alarm(t) < *a) {
		*a = alarm(t)
	}
}

// rang unsets the alarm if its time has come.
func (a *alarm) rang(now Clock) bool {
	if *a == 0 || alarm(now.Elapsed) < *a {
		return false
	}
	*a = 0
	return true
}

// New returns a router that knows nothing yet.
func New(opts Options) *Router {
	return &Router{
		opts:     opts,
		lastID:   opts.FirstID,
		spaces:   map[string]*space{},
		nodeByID: map[base.NodeID]*node{},
		parcels:  map[uint64]*parcel{},
		held:     map[uint64]*parcel{},
	}
}

// Tick begins a turn.
func (r *Router) Tick(now Clock) { r.now = now }

// Flush ends a turn. It replaces what out holds, reusing its slices.
func (r *Router) Flush(out *Effects) {
	// Timeouts come after the turn's events, so that an answer that was waiting counts.
	if r.sweepAt.rang(r.now) {
		r.sweep()
	}
	if r.restEnds.rang(r.now) {
		r.wakePipelines()
	}
	wake := r.reviewHoldbacks()
	wake.setBy(r.endPauses())
	r.dispatchAll()
	wake.setBy(time.Duration(r.search()))
	if len(r.parcels)+len(r.locates) > 0 {
		r.sweepAt.setBy(r.now.Elapsed + min(r.opts.Silence, r.opts.LocateTimeout)/sweepsPerTimeout)
	} else if len(r.held) > 0 {
		r.sweepAt.setBy(r.now.Elapsed + r.opts.Silence)
	}
	for _, n := range r.nodes {
		// A silent node's shards elect as soon as its time is up, so that is noticed with no delay.
		if n.parcels > 0 {
			r.sweepAt.setBy(n.quietSince + n.patience)
		}
	}
	wake.setBy(time.Duration(r.sweepAt))
	wake.setBy(time.Duration(r.restEnds))
	r.out.Wake = time.Duration(wake)

	*out, r.out = r.out, Effects{
		Sends:    emptied(out.Sends),
		Locates:  emptied(out.Locates),
		Hangups:  emptied(out.Hangups),
		Finished: emptied(out.Finished),
	}
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// Start takes a call, which the driver must leave alone until it comes back in Effects.Finished.
func (r *Router) Start(c *Call) {
	c.Outcome = Outcome{}
	if err := cmp.Or(r.closed, c.Request.Check()); err != nil {
		r.fail(c, err)
		return
	}
	if kind := c.Request.Kind; (kind == Await || kind == Pause) && r.beginPause(c) {
		return
	}
	if c.Request.Kind == Changes {
		c.wait = &wait{bare: true}
	}
	r.place(c, (*queue).pushBack)
}

// Abandon finishes c in this turn, unless it has finished already.
func (r *Router) Abandon(c *Call, reason error) {
	switch {
	case c.parcel != nil:
		c.mayHaveRun()
		if c.wait != nil {
			r.cancelWatch(c)
		}
		if c.cause == nil {
			c.cause = refusal.New(refusal.Unavailable, "%s has not answered for %s", c.parcel.node, c.parcel.pipeline.shard)
		}
	case c.Request.Kind == Pause && c.pausePlace != 0:
		r.finish(c, Outcome{Err: reason})
		return
	case c.queue == nil:
		return
	case c.queue.cause != nil:
		c.cause = c.queue.cause
	case c.cause == nil:
		c.cause = refusal.New(refusal.Unavailable, "the call to space %q was still waiting to be sent", c.Request.Space)
	}
	r.fail(c, fmt.Errorf("%w: %w", reason, c.cause))
}

// Close abandons every call, and fails those that are started later. The driver goes on flushing, for
// Effects.Finished alone.
func (r *Router) Close(reason error) {
	r.closed = reason
	calls := slices.Clone(r.pauses)
	for _, parcels := range [...]map[uint64]*parcel{r.parcels, r.held} {
		for _, id := range slices.Sorted(maps.Keys(parcels)) {
			calls = append(calls, parcels[id].calls...)
		}
	}
	for _, h := range r.holdbacks {
		calls = append(calls, h.calls.list()...)
	}
	for _, name := range slices.Sorted(maps.Keys(r.spaces)) {
		sp := r.spaces[name]
		calls = append(calls, sp.lost.list()...)
		for _, s := range sp.shards {
			calls = append(calls, s.waiting()...)
		}
	}
	for _, c := range calls {
		if c != nil {
			r.Abandon(c, reason)
		}
	}
}

// place puts a call that is in no queue or parcel where it belongs now.
func (r *Router) place(c *Call, push func(*queue, *Call)) {
	sp := r.space(c.Request.Space)
	if !sp.known() {
		r.lose(sp, c)
		return
	}
	if c.uncertain && c.sentTo != sp.ID {
		// The new space has no record of the command, and would run it a second time.
		r.fail(c, refusal.New(refusal.NotFound, "space %q was dropped and made again during the call", sp.Name))
		return
	}
	if misfit := c.Request.Fits(sp.Space); misfit != nil || c.Request.Kind == Describe {
		switch {
		case !c.located:
			// The cache may be of a space that has since been made again for another machine.
			r.lose(sp, c)
		case misfit != nil:
			r.fail(c, misfit)
		default:
			r.finish(c, Outcome{Space: sp.Space})
		}
		return
	}
	s := sp.find(r.positionOf(sp, c))
	if s == nil {
		r.lose(sp, c)
		return
	}
	pipe := &s.pipelines[pipelineOf(c)]
	push(&pipe.queue, c)
	r.schedule(pipe)
}

// positionOf returns where c's key sorts, in a buffer that the next use overwrites.
func (r *Router) positionOf(sp *space, c *Call) []byte {
	switch c.Request.Kind {
	case Page:
		r.position = append(r.position[:0], c.Request.Scan.From(sp.Space)...)
	case Changes:
		r.position = append(r.position[:0], c.Request.Changes.GetSpans()[0].GetStart()...)
	default:
		r.key = append(r.key[:0], c.Request.Key...)
		r.position = sp.AppendPosition(r.position[:0], r.key)
	}
	return r.position
}

func (r *Router) fail(c *Call, cause error) {
	r.finish(c, Outcome{Err: Failed(c.uncertain, cause)})
}

func (r *Router) finish(c *Call, outcome Outcome) {
	c.detach()
	r.pauses.remove(c)
	if c.session != nil {
		c.session.release(c)
	}
	c.Outcome, c.progress = outcome, progress{}
	r.out.Finished = append(r.out.Finished, c)
}

// detach takes c out of its queue or parcel.
func (c *Call) detach() {
	if c.queue != nil {
		c.queue.remove(c)
	}
	if c.parcel != nil {
		c.parcel.calls[c.slot], c.parcel = nil, nil
	}
}

// mayHaveRun records that the attempt in c's parcel was not refused.
func (c *Call) mayHaveRun() {
	if c.Request.Kind == Command && c.wait == nil {
		c.uncertain = true
	}
}
