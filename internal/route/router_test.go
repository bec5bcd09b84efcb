package route

import (
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestCallsQueueBehindAFullWindowAndLeaveAsOneBatch(t *testing.T) {
	g := warmRig(t, func(o *Options) { o.ShardParcels = 1 })
	g.incr("lone")
	lone := g.sent(1)
	for range 100 {
		g.incr("x")
	}
	g.quiet()
	g.answer(lone, ok("1"))
	if got := len(g.sent(1).calls); got != 100 {
		t.Fatalf("the batch has %d calls, want 100", got)
	}
}

func TestFloodedShardLeavesRoomForOthersOnItsNode(t *testing.T) {
	g := newRig(t, func(o *Options) { o.ShardParcels, o.NodeParcels, o.ParcelCalls = 2, 3, 1 })
	for range 10 {
		g.incr("a")
	}
	g.located(at(counters(5), 10, 1, "", "m", 1), at(counters(5), 11, 1, "m", "", 1))
	flood := g.sent(1)
	g.sent(1)
	g.incr("x")
	g.sent(1)
	g.incr("y")
	g.quiet()
	g.answer(flood, ok("1"))
	if shard := g.sent(1).Parcel.GetShard(); shard != 11 {
		t.Fatalf("the node's free place went to shard %d, want the one that waited for it", shard)
	}
	g.quiet()
}

func TestLargestCallsFitInAParcelEach(t *testing.T) {
	g := warmRig(t)
	q := Request{Space: "s", Operation: "incr", Key: strings.Repeat("k", base.MaxKeyBytes), Argument: make([]byte, base.MaxValueBytes)}
	g.Start(&Call{Request: q})
	g.start(q)
	if a := g.sent(1); len(a.calls) != 1 || len(a.Parcel.GetCommands()) > base.MaxParcelBytes {
		t.Fatalf("the parcel has %d calls in %d bytes", len(a.calls), len(a.Parcel.GetCommands()))
	}
	g.quiet()
}

func TestBadRequestsAreRefusedUnsent(t *testing.T) {
	g := warmRig(t)
	for want, q := range map[string]Request{
		"key is 4097 bytes":   {Space: "s", Operation: "incr", Key: strings.Repeat("k", base.MaxKeyBytes+1)},
		"limit of 4194304":    {Space: "s", Operation: "incr", Argument: make([]byte, base.MaxValueBytes+1)},
		"operation's name is": {Space: "s"},
		"not UTF-8":           {Space: "\xff", Operation: "incr"},
		"read mode":           {Kind: Query, Space: "s", Operation: "get", Read: 9},
	} {
		c := g.start(q)
		g.wantCode(c, calling.ErrNotApplied, refusal.Invalid)
		if !strings.Contains(c.Outcome.Err.Error(), want) {
			t.Errorf("the error is %q, want it to say %q", c.Outcome.Err, want)
		}
	}
	g.quiet()
}

func TestWrongMachineIsRefusedUnlessTheSpaceWasRemadeForIt(t *testing.T) {
	g := warmRig(t)
	q := Request{Space: "s", Machine: "bank", Operation: "deposit"}
	c := g.start(q)
	g.located(at(counters(5), 10, 1, "", "", 1))
	g.wantCode(c, calling.ErrNotApplied, refusal.Invalid)
	g.quiet()

	g.start(q)
	g.located(at(base.Space{ID: 6, Name: "s", Machine: "bank"}, 20, 1, "", "", 2))
	g.sent(2)
}

func TestTwoStaleHintsDoNotSpin(t *testing.T) {
	g := warmRig(t)
	c := g.incr("x")
	g.refuse(g.sent(1), refusal.NotLeader, 2)
	g.refuse(g.sent(2), refusal.NotLeader, 1)
	g.refuse(g.sent(1), refusal.NotLeader, 2)
	g.quiet()
	for range 2 * (maxHops + 1) {
		g.backOff()
		a := g.sent(0)
		if a.Node == 3 {
			g.answer(a, ok("1"))
			break
		}
		g.refuse(a, refusal.NotLeader, 3-a.Node)
	}
	g.wantResult(c, "1")
}

func TestSilentNodeGetsNoParcelsUntilItAnswersAndThenMoreTime(t *testing.T) {
	g := warmRig(t)
	c := g.incr("x")
	first := g.sent(1)
	g.pass(g.opts.Silence)
	if len(g.hangups) != 1 {
		t.Fatalf("hung up %d times, want once", len(g.hangups))
	}
	g.breaks(g.hangups[0].Node)
	g.backOff()
	g.refuse(g.sent(2), refusal.NotLeader, 1)
	g.quiet()

	g.located() // the probe
	g.backOff()
	g.refuse(g.sent(3), refusal.NotLeader, 1)
	again := g.sent(1)
	g.wantRepeat(first, again)
	g.pass(g.opts.Silence * 3 / 2)
	g.answer(again, ok("1"))
	g.wantResult(c, "1")
	if len(g.hangups) != 1 {
		t.Fatal("hung up again on a node that had proved slow")
	}
}

func TestParcelThatABusyNodeForgetsIsRetriedLate(t *testing.T) {
	g := warmRig(t)
	c := g.incr("forgotten")
	first := g.sent(1)
	for g.now < parcelPatience*g.opts.Silence {
		g.get("x", sharddpb.Read_READ_LINEARIZABLE)
		g.answer(g.sent(1), ok("0"))
		g.quiet()
		g.pass(g.opts.Silence / 2)
	}
	g.backOff()
	again := g.sent(2)
	g.wantRepeat(first, again)
	if len(g.hangups) > 0 {
		t.Fatal("hung up on a node that answers")
	}

	// The second node's refusal says nothing of what the first one did.
	g.refuse(again, refusal.Invalid, 0)
	g.wantCode(c, calling.ErrUnknownOutcome, refusal.Invalid)
}

func TestStaleReadsStayLocalAndGoOnWithoutALeader(t *testing.T) {
	g := warmRig(t, func(o *Options) { o.Self = 3 })
	g.incr("x")
	g.refuse(g.sent(1), refusal.NotLeader, 0)
	c := g.get("x", sharddpb.Read_READ_STALE)
	g.answer(g.sent(3), ok("0"))
	g.wantResult(c, "0")
}

func TestReadsThatNeedTheLeaderLeaveAFollowerThatNamesIt(t *testing.T) {
	for read, next := range map[sharddpb.Read]base.NodeID{
		sharddpb.Read_READ_LINEARIZABLE: 2,
		sharddpb.Read_READ_LEASE:        2,
		sharddpb.Read_READ_STALE:        1,
	} {
		t.Run(read.String(), func(t *testing.T) {
			g := warmRig(t)
			c := g.get("x", read)
			g.Receipt(&sharddpb.Receipt{
				Id: g.sent(1).Parcel.GetId(), Results: wire.AppendResult(nil, ok("0")),
				Routes: []*sharddpb.Route{at(counters(5), 10, 1, "", "", 2)},
			})
			g.get("x", read)
			g.wantResult(c, "0")
			g.sent(next)
		})
	}
}

func TestFullDiskFailsPromptly(t *testing.T) {
	g := warmRig(t)
	c := g.incr("x")
	for range diskFullRetries + 1 {
		g.refuse(g.sent(1), refusal.DiskFull, 0)
		g.backOff()
	}
	g.wantCode(c, calling.ErrNotApplied, refusal.DiskFull)
}

func TestStaleAnswersDoNotFillAHole(t *testing.T) {
	g := warmRig(t)
	g.incr("x")
	g.incr("y")
	left := at(counters(5), 10, 2, "", "m", 1)
	g.refuse(g.sent(1), refusal.WrongShard, 0, left)
	g.refuse(g.sent(1), refusal.WrongShard, 0, left)

	asked := map[base.NodeID]bool{}
	for _, stale := range []*sharddpb.Route{at(counters(5), 10, 1, "", "", 1), at(counters(4), 7, 9, "", "", 1), {}} {
		if len(g.locates) != 1 {
			t.Fatalf("%d locates are out, want one for both calls", len(g.locates))
		}
		asked[g.locates[0].Node] = true
		g.located(stale)
		g.backOff()
		g.quiet()
	}
	if len(asked) != 3 {
		t.Fatalf("asked %v, want each node in turn", asked)
	}
	g.located(at(counters(5), 11, 2, "m", "", 2))
	if got := len(g.sent(2).calls); got != 2 {
		t.Fatalf("the right half got %d calls, want 2", got)
	}
}

func TestNotFoundFailsOnlyCallsThatBeganBeforeTheQuestion(t *testing.T) {
	g := newRig(t)
	before := g.incr("x")
	after := g.incr("y")
	g.locateFails(refusal.New(refusal.NotFound, "no such space"))
	g.wantCode(before, calling.ErrNotApplied, refusal.NotFound)
	g.located(at(counters(5), 10, 1, "", "", 1))
	g.answer(g.sent(1), ok("1"))
	g.wantResult(after, "1")
}

func TestUninitialisedFailsOnceEveryEndpointWasAsked(t *testing.T) {
	g := newRig(t, func(o *Options) { o.Endpoints = 2 })
	c := g.incr("x")
	g.locateFails(refusal.New(refusal.Uninitialised, "run init"))
	g.backOff()
	if l := g.locateFails(errReset); l.Endpoint != 1 {
		t.Fatalf("asked endpoint %d again", l.Endpoint)
	}
	g.wantCode(c, calling.ErrNotApplied, refusal.Uninitialised)
	if len(g.spaces) != 0 {
		t.Fatalf("the router still holds %d spaces", len(g.spaces))
	}
}

func TestSilentSourceIsPassedOver(t *testing.T) {
	g := newRig(t)
	g.Meet(&sharddpb.Node{Id: 1})
	g.incr("x")
	g.asked()
	g.pass(g.opts.LocateTimeout + 200*time.Millisecond)
	if l := g.asked(); l.Node != 0 {
		t.Fatalf("asked node %d, want the endpoint", l.Node)
	}
}

func TestScanCarriesOnThroughASplitButNotADrop(t *testing.T) {
	g := warmRig(t)
	scan := &Scan{Start: "b"}
	page := func() *Call { return g.start(Request{Kind: Page, Space: "s", Operation: "get", Scan: scan}) }
	reply := func(node base.NodeID, from, key, next string) {
		t.Helper()
		a := g.sent(node)
		if got := string(a.Parcel.GetScan().GetFrom()); got != from {
			t.Fatalf("the page starts at %q, want %q", got, from)
		}
		g.Receipt(&sharddpb.Receipt{Id: a.Parcel.GetId(), Page: &sharddpb.Page{
			Keys: [][]byte{[]byte(key)}, Results: wire.AppendResult(nil, ok("v"+key)), Next: []byte(next),
		}})
		g.flush()
		if len(scan.Rows) != 1 || scan.Rows[0].Key != key || string(scan.Rows[0].Result) != "v"+key || scan.Done {
			t.Fatalf("the scan stands at %+v", scan)
		}
	}
	page()
	reply(1, "b", "c", "p")
	page()
	g.refuse(g.sent(1), refusal.WrongShard, 0, at(counters(5), 10, 2, "", "m", 1), at(counters(5), 11, 2, "m", "", 2))
	reply(2, "p", "q", "r")

	c := page()
	g.refuse(g.sent(2), refusal.WrongShard, 0)
	g.located(at(counters(6), 20, 1, "", "", 1))
	g.located(at(counters(6), 20, 1, "", "", 1))
	g.wantCode(c, calling.ErrNotApplied, refusal.NotFound)
}

// BenchmarkCommands measures the router's share of a call, with 1,024 of them in each turn.
func BenchmarkCommands(b *testing.B) {
	r := warmRig(b).Router
	calls := make([]Call, 1024)
	var results []byte
	for i := range calls {
		calls[i].Request = Request{Space: "s", Machine: "counter", Operation: "incr", Key: "some key", Argument: make([]byte, 128)}
		results = wire.AppendResult(results, ok("12345678"))
	}
	var out Effects
	b.ReportAllocs()
	for done := 0; done < b.N; done += len(calls) {
		for i := range calls {
			r.Start(&calls[i])
		}
		r.Flush(&out)
		for _, send := range out.Sends {
			r.Receipt(&sharddpb.Receipt{Id: send.Parcel.GetId(), Results: results})
		}
		r.Flush(&out)
	}
}
