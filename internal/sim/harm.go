package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// The paths of handlers that do harm.
const (
	handlerCrashedNode   event.Rare = "handler crashed its node"
	handlerEndedNode     event.Rare = "handler ended its node with no output"
	handlerStuck         event.Rare = "handler got stuck"
	abandonedJobReturned event.Rare = "abandoned job returned"
	callBarred           event.Rare = "call refused as barred"
	barLifted            event.Rare = "bar lifted by the operator"
	barOutgrown          event.Rare = "bar lifted by a new build"
)

func harmPaths() []event.Rare {
	return []event.Rare{
		handlerCrashedNode, handlerEndedNode, handlerStuck, abandonedJobReturned, callBarred, barLifted, barOutgrown,
		event.ReplicaReloaded,
	}
}

// hazard is an operation with a vice, on a key that the workers use too.
type hazard struct {
	vice           vice
	operation, key string
}

// harmed is a node, and a call that has harmed it.
type harmed struct {
	node base.NodeID
	call bar.Call
}

// harms is a run's fatal and stuck calls.
type harms struct {
	hazards []hazard
	// armed is set in a run that has any. inEntries lets them do harm where every replica runs them.
	armed, inEntries bool
	// dawdle is the numbers of election timeouts for which a handler may dawdle.
	dawdle []int
	// restartAfter is how long a supervisor takes to restart a node. If it is zero, it takes about an election timeout.
	restartAfter time.Duration
	// over is set once the handlers have stopped doing harm, although the build is the same.
	over bool

	// running is the node whose job is being run, and deed what the job has done so far.
	running *node
	deed    deed

	done       map[harmed]int
	fired      map[hazard]bool
	bystanders int
}

func newHarms() harms {
	return harms{dawdle: []int{2, 14}, done: map[harmed]int{}, fired: map[hazard]bool{}}
}

// program tells the node's builds apart.
func (n *node) program() bar.Build { return bar.Build(n.build)<<8 + bar.Build(n.patches) }

func (n *node) mended() bool { return n.patches > 0 || n.harms.over }

// startHarms has about one run in four make a call or two that harm nodes, again and again through the storm.
func (w *world) startHarms() {
	if w.rand.IntN(4) != 0 {
		return
	}
	w.harms.armed = true
	for range 1 + w.rand.IntN(2) {
		v := pick(w.rand, vices()...)
		// Even keys are never reset, which would cancel a timer.
		h := hazard{v, pick(w.rand, v.command(), v.query(), v.timer()), keyName(2 * w.rand.IntN((w.keys+1)/2))}
		w.harms.hazards = append(w.harms.hazards, h)
		w.keepTempting(h)
	}
}

func (w *world) keepTempting(h hazard) {
	w.after(w.about(w.storm/4), func() {
		if !w.calm {
			w.tempt(h, func(error) { w.keepTempting(h) })
		}
	})
}

// tempt makes a hazard's call, or sets its timer.
func (w *world) tempt(h hazard, then func(error)) {
	request := route.Request{Space: spaceName, Machine: machineName, Operation: h.operation, Key: h.key, Argument: []byte("{}")}
	switch h.operation {
	case h.vice.timer():
		request.Operation = h.vice.fuse()
	case h.vice.query():
		request.Kind, request.Read = route.Query, pick(w.rand, sharddpb.Read_READ_LINEARIZABLE, sharddpb.Read_READ_STALE)
	}
	// Were the refusal kept under this, the call would still be refused once it is mended. In the storm a shard may be
	// in the first format, where the call does no harm, and its result would answer every later one.
	if w.calm && h.operation == h.vice.command() {
		request.IdempotencyKey = h.operation
	}
	pick(w.rand, w.clients...).call(request, 30*w.electionTimeout(), func(outcome route.Outcome) {
		if isBarred(outcome.Err) {
			w.reach(callBarred)
		}
		w.checkBars()
		then(outcome.Err)
	})
}

func isBarred(err error) bool {
	return errors.Is(err, calling.ErrNotApplied) && strings.Contains(err.Error(), "is barred")
}

// bars returns the bars that a node knows of, if it runs.
func (n *node) bars() []*sharddpb.Bar {
	if n.life == nil {
		return nil
	}
	return n.life.host.Controller().ListBars().GetBars()
}

// checkBars fails if any node bars a call that has harmed none.
func (w *world) checkBars() {
	for _, n := range w.nodes {
		for _, b := range n.bars() {
			guilty := func(h hazard) bool { return h.operation == b.GetOperation() && h.key == string(b.GetKey()) }
			if !slices.ContainsFunc(w.harms.hazards, guilty) {
				w.fail("%s bars an innocent call: %v", n.name, b)
			}
		}
	}
}

// insist makes a hazard's call until it has an outcome that will do.
func (w *world) insist(goal string, h hazard, suits func(error) bool) {
	done := false
	var again func(error)
	again = func(err error) {
		done = suits(err)
		if !done {
			w.after(w.about(w.think), func() { w.tempt(h, again) })
		}
	}
	w.tempt(h, again)
	w.within(goal, func() bool { return done })
}

// recorded reports whether every node runs, and has the controller's record of a hazard's bar.
func (w *world) recorded(h hazard) bool {
	return !slices.ContainsFunc(w.nodes, func(n *node) bool {
		return n.life == nil || !n.life.host.Controller().Retired(n.id) && !slices.ContainsFunc(n.bars(), func(b *sharddpb.Bar) bool {
			return b.GetId() != 0 && b.GetSpace() == spaceName && b.GetOperation() == h.operation && string(b.GetKey()) == h.key
		})
	})
}

// finishHarms checks that each hazard comes to be barred while all else is served, and runs once it has been mended.
func (w *world) finishHarms() {
	if !w.harms.armed {
		return
	}
	for _, h := range w.harms.hazards {
		w.expectBar(h)
	}
	w.within("write and read every key beside the barred calls", w.probeKeys())
	w.checkBars()
	if w.chance(0.5) {
		w.liftBars()
	} else {
		w.deployMendedBuild()
	}
	for _, h := range w.harms.hazards {
		w.expectMended(h)
	}
}

func (w *world) expectBar(h hazard) {
	switch {
	case h.vice == dawdles:
		return // It may always be quick enough.
	case h.operation == h.vice.timer():
		w.insist("set a timer that does harm", h, func(err error) bool { return err == nil })
	default:
		w.insist("have a call that does harm refused", h, isBarred)
	}
	w.within("record the bar of "+h.operation, func() bool { return w.recorded(h) })
}

func (w *world) expectMended(h hazard) {
	delete(w.harms.fired, h)
	w.insist("make a call that has been mended", h, func(err error) bool { return err == nil })
	if h.operation == h.vice.timer() {
		w.within("fire a timer that has been mended", func() bool { return w.harms.fired[h] })
	}
}

// liftBars has the operator lift every bar, once no handler that is still stuck can earn another.
func (w *world) liftBars() {
	w.harms.over = true
	w.runUntil(16*w.electionTimeout(), func() bool { return false })
	w.within("lift every bar", func() bool {
		if c := w.operator.leader(); c != nil && len(c.ListBars().GetBars()) > 0 {
			bar := c.ListBars().GetBars()[0].GetId()
			w.reach(barLifted)
			w.operator.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
				c.LiftBar(&sharddpb.LiftBarRequest{RequestId: id, Id: bar}, reply)
			}, nil)
		}
		return w.noBars()
	})
}

func (w *world) deployMendedBuild() {
	w.reach(barOutgrown)
	for _, n := range w.nodes {
		n.kill()
		n.patches++
		n.start()
	}
	w.within("forget the bars of the old build", func() bool { return w.operator.leader() != nil && w.noBars() })
}

func (w *world) noBars() bool {
	return !slices.ContainsFunc(w.nodes, func(n *node) bool {
		return n.life == nil || len(n.bars()) > 0 && !n.life.host.Controller().Retired(n.id)
	})
}
