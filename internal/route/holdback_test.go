package route

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// twiceLost returns a call that nodes 1 and 2 have each had as their streams broke.
func twiceLost(g *rig, start func() *Call) *Call {
	c := start()
	g.sent(1)
	g.breaks(1)
	g.backOff()
	g.sent(2)
	g.breaks(2)
	return c
}

// probes answers every locate that is out. Those for the nodes that are down fail.
func (g *rig) probes(down ...base.NodeID) {
	for len(g.locates) > 0 {
		if l := g.asked(); slices.Contains(down, l.Node) {
			g.LocateFailed(l.ID, errReset)
		} else {
			g.Located(l.ID, &sharddpb.LocateResponse{})
		}
	}
	g.flush()
}

// unsentFor checks that nothing is sent for a while, during which those nodes are down.
func (g *rig) unsentFor(length time.Duration, down ...base.NodeID) {
	g.t.Helper()
	for ends := g.now + length; g.now+g.opts.MaxBackoff < ends; g.backOff() {
		g.probes(down...)
		if len(g.sends) > 0 {
			g.t.Fatalf("a parcel went to node %d with %v still to wait", g.sends[0].Node, ends-g.now)
		}
	}
}

func TestCallThatTwoNodesDiedUnderWaitsForOneOfThem(t *testing.T) {
	g := warmRig(t)
	twiceLost(g, func() *Call { return g.get("k", sharddpb.Read_READ_STALE) })
	g.unsentFor(5*time.Second, 1, 2)

	other := g.get("other", sharddpb.Read_READ_STALE)
	if a := g.sent(3); len(a.calls) != 1 {
		t.Fatalf("the third node got %d calls, want only the one that killed nobody", len(a.calls))
	} else {
		g.answer(a, ok("1"))
	}
	g.wantResult(other, "1")

	g.unsentFor(g.opts.Silence, 2)
	g.pass(3 * g.opts.MaxBackoff)
	g.sent(3)
}

func TestHeldCallGoesOnWhenItsTimeIsUp(t *testing.T) {
	g := warmRig(t)
	c := twiceLost(g, func() *Call { return g.incr("k") })
	g.unsentFor(g.opts.Holdback, 1, 2)
	g.backOff()
	g.answer(g.sent(3), ok("1"))
	g.wantResult(c, "1")
}

func TestCallIsNotHeldWhenOnlyStreamsBroke(t *testing.T) {
	g := warmRig(t)
	twiceLost(g, func() *Call { return g.incr("k") })
	g.probes()
	g.backOff()
	g.sent(3)
}

func TestHeldCommandEndsUnknownAndSaysWhy(t *testing.T) {
	for name, end := range map[string]func(*rig, *Call){
		"abandoned": (*rig).abandon,
		"closed":    func(g *rig, _ *Call) { g.Close(errReset); g.flush() },
	} {
		g := warmRig(t)
		c := twiceLost(g, func() *Call { return g.incr("k") })
		end(g, c)
		g.wantCode(c, calling.ErrUnknownOutcome, refusal.Unavailable)
		if !strings.Contains(c.Outcome.Err.Error(), "held back") {
			t.Errorf("%s: the error is %q", name, c.Outcome.Err)
		}
	}
}
