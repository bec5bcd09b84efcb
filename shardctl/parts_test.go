package shardctl

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// outbox stands in for the host of a single part, and keeps what that part sends.
type outbox struct {
	notes   []*pb.Note
	replies []func(*sharddpb.Receipt)
}

func (*outbox) Live(base.NodeID) bool               { return true }
func (*outbox) Leaving(base.NodeID) bool            { return false }
func (o *outbox) Send(_ base.NodeID, note *pb.Note) { o.notes = append(o.notes, note) }

func (o *outbox) Submit(_ *sharddpb.Parcel, reply func(*sharddpb.Receipt)) {
	o.replies = append(o.replies, reply)
}

func (o *outbox) view() *observe.View {
	config := observe.Config{Liveness: o, Node: &sharddpb.Node{Id: 1}, Settings: Balancing{}.WithDefaults()}
	v := observe.NewView(config, observe.Clock{Period: time.Second, ElectionTicks: electionTicks})
	v.BeginTerm(1)
	return v
}

func TestFeedDeliversOnlyWholeStates(t *testing.T) {
	var host outbox
	var delivered []uint64
	f := feed{host: &host, clock: &observe.Clock{}, deliver: func(version uint64, _ []layout.Row) {
		delivered = append(delivered, version)
	}}
	for _, page := range []*pb.LayoutChanges{
		{Since: 0, Version: 3, Latest: 9},
		{Since: 3, Version: 5, Latest: 5}, // This peer is behind the first.
		{Since: 7, Version: 9, Latest: 9}, // This page leaves a gap.
		{Since: 5, Version: 9, Latest: 9},
	} {
		equal(t, "error", f.receivePage(2, page), nil)
	}
	equal(t, "versions", delivered, []uint64{9})
	equal(t, "pages asked for", len(host.notes), 1)
}

func TestWriterWaitsATickAfterAFailure(t *testing.T) {
	var host outbox
	w := newWriter(&host, slog.New(slog.DiscardHandler), rand.New(rand.NewPCG(1, 1)))
	d := layout.NewDraft(layout.New(), 0)
	w.start(d, nil)
	equal(t, "writes of an empty draft", len(host.replies), 0)
	d.PutClusterVersion(base.ClusterV2, false)
	w.start(d, nil)
	equal(t, "ready with a write out", w.ready(7), false)
	host.replies[0](&sharddpb.Receipt{Refusal: refusal.New(refusal.NotLeader, "deposed").Refusal})
	_, refused := w.finish(0, 7)
	equal(t, "code", refused.GetCode(), refusal.Unavailable)
	equal(t, "ready", []bool{w.ready(7), w.ready(8)}, []bool{false, true})
}

func TestAnOrderIsRepeatedEveryFewTicksOrOnceItMayWork(t *testing.T) {
	var host outbox
	o := newOrders(host.view(), host.Send)
	s := &layout.Shard{Descriptor: Founding(1)}
	for range repeatTicks + 1 {
		o.transfer(s, 1, 2)
		o.AdvanceClock()
	}
	equal(t, "orders", len(host.notes), 2)
	o.noteReport(s.Descriptor, observe.ReportNews{Unblocked: true})
	o.transfer(s, 1, 2)
	equal(t, "orders once it is unblocked", len(host.notes), 3)
}

func TestAReservationRunsOut(t *testing.T) {
	b := newBalancer(new(outbox).view())
	b.reserve(first)
	for range reserveTimeouts * electionTicks {
		equal(t, "reserved", []bool{b.reserved(first), b.reserved(first + 1)}, []bool{true, false})
		b.AdvanceClock()
	}
	equal(t, "reserved at the end", b.reserved(first), false)
}

func TestEveryKindHasWholeRules(t *testing.T) {
	for kind, rules := range kinds {
		if rules.drive == nil || (rules.committed == nil) != (rules.tooLate == "") || (rules.applied == nil) != (rules.record == nil) {
			t.Errorf("the rules of %s lack a part", kind)
		}
	}
}

func TestAnOperationOfAnUnknownKindWaits(t *testing.T) {
	var host outbox
	lead := newLeadership(host.view(), host.Send, nil)
	op := layout.NewOperation("from a later build", base.Space{}, 0, 1, "")
	equal(t, "unchanged", lead.runner.driverOf(op).advance(nil, op) == op, true)
	contains(t, lead.runner.status(op).GetStep(), "whose build knows")
}
