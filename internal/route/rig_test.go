package route

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

var (
	errGaveUp = errors.New("the caller gave up")
	errReset  = errors.New("connection reset")
)

const epoch base.Time = 1_800_000_000_000_000

func counters(id base.SpaceID) base.Space { return base.Space{ID: id, Name: "s", Machine: "counter"} }

// at describes a shard on nodes 1, 2 and 3.
func at(space base.Space, group base.GroupID, e base.Epoch, start, end base.Position, leader base.NodeID) *sharddpb.Route {
	config := base.Config{Index: 1, Voters: []base.Member{{Node: 1, Replica: 1}, {Node: 2, Replica: 2}, {Node: 3, Replica: 3}}}
	d := base.Descriptor{Group: group, Space: space, Span: base.Span{Start: start, End: end}, Epoch: e, Config: config}
	return &sharddpb.Route{Shard: wire.DescriptorProto(d), Leader: uint64(leader)}
}

// rig plays a router's driver, one step of a story at a time.
type rig struct {
	*Router
	t   testing.TB
	now time.Duration
	// Effects that the story has not yet taken.
	sends    []Send
	locates  []Locate
	hangups  []Hangup
	finished map[*Call]bool
	wake     time.Duration
}

// newRig returns a router with one endpoint that has met no node.
func newRig(t testing.TB, tune ...func(*Options)) *rig {
	opts := DefaultOptions(rand.New(rand.NewPCG(1, 2)))
	opts.Endpoints = 1
	for _, f := range tune {
		f(&opts)
	}
	g := &rig{Router: New(opts), t: t, finished: map[*Call]bool{}}
	g.Tick(Clock{Wall: epoch})
	return g
}

// warmRig returns a router that knows space "s" as one shard, 10, led by node 1.
func warmRig(t testing.TB, tune ...func(*Options)) *rig {
	g := newRig(t, tune...)
	for id := range uint64(3) {
		g.Meet(&sharddpb.Node{Id: id + 1})
	}
	g.start(Request{Kind: Describe, Space: "s"})
	g.located(at(counters(5), 10, 1, "", "", 1))
	return g
}

func (g *rig) flush() {
	g.t.Helper()
	var out Effects
	g.Flush(&out)
	g.sends, g.locates = append(g.sends, out.Sends...), append(g.locates, out.Locates...)
	g.hangups, g.wake = append(g.hangups, out.Hangups...), out.Wake
	for _, c := range out.Finished {
		if g.finished[c] {
			g.t.Fatalf("the call for %q finished twice", c.Request.Key)
		}
		g.finished[c] = true
	}
}

// pass moves the clock on, with a turn whenever the router asked for one.
func (g *rig) pass(d time.Duration) {
	for end := g.now + d; g.now < end; {
		if g.now = end; g.wake != 0 {
			g.now = min(end, g.wake)
		}
		g.Tick(Clock{Wall: epoch.Add(g.now), Elapsed: g.now})
		g.flush()
	}
}

func (g *rig) backOff() { g.pass(g.opts.MaxBackoff) }

func (g *rig) start(q Request) *Call {
	c := &Call{Request: q}
	g.Start(c)
	g.flush()
	return c
}

func (g *rig) incr(key string) *Call {
	return g.start(Request{Space: "s", Machine: "counter", Operation: "incr", Key: key})
}

func (g *rig) get(key string, read sharddpb.Read) *Call {
	return g.start(Request{Kind: Query, Space: "s", Operation: "get", Key: key, Read: read})
}

func (g *rig) abandon(c *Call) {
	g.Abandon(c, errGaveUp)
	g.flush()
}

// attempt is a parcel, unpacked.
type attempt struct {
	Send
	client   base.ClientID
	lowWater base.Seq
	calls    []wire.Call
}

func unpack(s Send) attempt {
	packed := s.Parcel.GetCommands()
	if packed == nil {
		packed = s.Parcel.GetQueries()
	}
	section := wire.ReadSection(packed)
	a := attempt{Send: s, client: section.Client, lowWater: section.LowWater}
	for c := (wire.Call{}); section.Next(&c); {
		a.calls = append(a.calls, c)
	}
	return a
}

// sent takes the oldest parcel, which must be for that node unless node is zero.
func (g *rig) sent(node base.NodeID) attempt {
	g.t.Helper()
	if len(g.sends) == 0 {
		g.t.Fatal("no parcel was sent")
	}
	s := g.sends[0]
	g.sends = g.sends[1:]
	if node != 0 && s.Node != node {
		g.t.Fatalf("the parcel went to node %d, want %d", s.Node, node)
	}
	return unpack(s)
}

func (g *rig) quiet() {
	g.t.Helper()
	if len(g.sends) > 0 {
		g.t.Fatalf("a parcel went to node %d, want none", g.sends[0].Node)
	}
}

func (g *rig) asked() Locate {
	g.t.Helper()
	if len(g.locates) == 0 {
		g.t.Fatal("no locate was sent")
	}
	l := g.locates[0]
	g.locates = g.locates[1:]
	return l
}

func (g *rig) located(routes ...*sharddpb.Route) {
	g.t.Helper()
	g.Located(g.asked().ID, &sharddpb.LocateResponse{Routes: routes})
	g.flush()
}

func (g *rig) locateFails(cause error) Locate {
	g.t.Helper()
	l := g.asked()
	g.LocateFailed(l.ID, cause)
	g.flush()
	return l
}

func ok(value string) wire.Result { return wire.Result{Value: []byte(value)} }

func (g *rig) answer(a attempt, results ...wire.Result) {
	receipt := &sharddpb.Receipt{Id: a.Parcel.GetId()}
	for _, result := range results {
		receipt.Results = wire.AppendResult(receipt.Results, result)
	}
	g.Receipt(receipt)
	g.flush()
}

func (g *rig) refuse(a attempt, code refusal.Code, leader base.NodeID, routes ...*sharddpb.Route) {
	why := &sharddpb.Refusal{Code: code, Message: code.String(), Leader: uint64(leader)}
	g.Receipt(&sharddpb.Receipt{Id: a.Parcel.GetId(), Refusal: why, Routes: routes})
	g.flush()
}

func (g *rig) breaks(node base.NodeID) {
	g.Broken(node, errReset)
	g.flush()
}

func (g *rig) wantResult(c *Call, value string) {
	g.t.Helper()
	if !g.finished[c] || c.Outcome.Err != nil || string(c.Outcome.Result) != value {
		g.t.Fatalf("finished=%t with %q and error %v, want %q", g.finished[c], c.Outcome.Result, c.Outcome.Err, value)
	}
}

// wantError checks that c failed with one of the two sentinels, kind, and with all of causes.
func (g *rig) wantError(c *Call, kind error, causes ...error) {
	g.t.Helper()
	err := c.Outcome.Err
	if !g.finished[c] || errors.Is(err, calling.ErrNotApplied) == errors.Is(err, calling.ErrUnknownOutcome) {
		g.t.Fatalf("finished=%t with error %v, want %v", g.finished[c], err, kind)
	}
	for _, want := range append(causes, kind) {
		if !errors.Is(err, want) {
			g.t.Fatalf("the error is %v, want it to wrap %v", err, want)
		}
	}
}

func (g *rig) wantCode(c *Call, kind error, code refusal.Code) {
	g.t.Helper()
	g.wantError(c, kind)
	if why := refusal.From(c.Outcome.Err); why == nil || why.GetCode() != code {
		g.t.Fatalf("the error is %v, want a refusal with %v", c.Outcome.Err, code)
	}
}

func (g *rig) wantRepeat(first, again attempt) {
	g.t.Helper()
	a, b := first.calls[0], again.calls[0]
	if first.client != again.client || a.Seq != b.Seq || a.Birth != b.Birth {
		g.t.Fatalf("the retry is (%x, %d, %d), want (%x, %d, %d)", again.client, b.Seq, b.Birth, first.client, a.Seq, a.Birth)
	}
}
