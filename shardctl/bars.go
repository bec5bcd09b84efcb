package shardctl

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// keptRowsTimeouts is for how many election timeouts after a start the rows on disk may stand in for a copy of the
// layout that is older than they are. It takes a limit, since a recovery numbers the layout's versions afresh.
const keptRowsTimeouts = 60

// barKeeper is this node's part in barring calls. It keeps the view's docket up to date, tells peers of the node's
// incidents, and says what the node must remember.
type barKeeper struct {
	*observe.View
	host transport
	// kept is what the disk holds, or is to hold if unsaved is set.
	kept    *pb.KeptBars
	unsaved bool
	// fromDisk is set while the rows in kept stand in for the layout's.
	fromDisk bool
	// reviewed is the version of the layout that the docket has seen.
	reviewed uint64
	// nextTelling is when each peer is due to hear this node's incidents again.
	nextTelling map[base.NodeID]observe.Tick
}

func newBarKeeper(v *observe.View, host transport, kept *pb.KeptBars) barKeeper {
	v.Docket.Report(kept.GetIncidents()...)
	return barKeeper{View: v, host: host, kept: kept, fromDisk: len(kept.GetRows()) > 0, nextTelling: map[base.NodeID]observe.Tick{}}
}

// Moot implements bar.Cluster.
func (k *barKeeper) Moot(s *pb.Suspect) bool {
	if in := k.Layout.Spaces[base.SpaceID(s.GetSpace())]; in != nil && in.Gone {
		return true
	}
	runs := func(node *sharddpb.Node) bool { return node.GetBuild() == s.GetBuild() }
	return len(k.Layout.Members) > 0 && !runs(k.Node) && !slices.ContainsFunc(k.Layout.Members, runs)
}

// review brings the docket up to date.
func (k *barKeeper) review(now base.Time) {
	caughtUp := k.fromDisk && (k.Layout.Version >= k.kept.GetVersion() || k.Serving() || k.Ticks > k.Timeouts(keptRowsTimeouts))
	if !caughtUp && k.reviewed == k.Layout.Version && !k.Docket.Due(now) {
		return
	}
	k.fromDisk, k.reviewed = k.fromDisk && !caughtUp, k.Layout.Version
	keep := &pb.KeptBars{Rows: k.Layout.Bars, Version: k.Layout.Version}
	if k.fromDisk {
		keep.Rows, keep.Version = k.kept.GetRows(), k.kept.GetVersion()
	}
	before := k.Docket.Bars()
	k.Docket.Review(keep.GetRows(), k, now)
	k.logNew(before)

	keep.Incidents = k.Docket.Own()
	keep.Rows = slices.DeleteFunc(slices.Clone(keep.GetRows()), func(row *pb.BarRow) bool { return k.Moot(row.GetSuspect()) })
	if !sameMessages(keep.GetIncidents(), k.kept.GetIncidents()) || !sameMessages(keep.GetRows(), k.kept.GetRows()) {
		k.kept, k.unsaved = keep, true
	}
}

func sameMessages[M interface {
	comparable
	proto.Message
}](a, b []M) bool {
	return slices.EqualFunc(a, b, func(x, y M) bool { return x == y || proto.Equal(x, y) })
}

func (k *barKeeper) logNew(before []bar.Bar) {
	known := map[bar.Call]bool{}
	for _, b := range before {
		known[b.Call] = true
	}
	for _, b := range k.Docket.Bars() {
		if !known[b.Call] {
			k.Logger.Error("a call is barred: \"shardctl barred\" names it", "space", k.SpaceName(b.Call.Space),
				"operation", b.Call.Operation, "key", base.Private(b.Call.Key), "why", b.Why)
		}
	}
}

// tell sends this node's incidents to a peer whose heartbeat has just come. So a node that has restarted warns
// each peer as soon as they meet, before they can elect a leader that would run the call again.
//
// The controller's leader is told of other nodes' incidents too. If such a node has been lost, they would otherwise
// bar a call on this node alone, where no operator could lift the bar.
func (k *barKeeper) tell(peer base.NodeID, now base.Time) {
	incidents := k.Docket.Own()
	if leader, _ := k.Leader(); leader == peer {
		incidents = k.Docket.Pending()
	}
	if len(incidents) > 0 && k.Ticks >= k.nextTelling[peer] {
		k.nextTelling[peer] = k.Ticks + repeatTicks
		k.host.Send(peer, &pb.Note{Body: &pb.Note_Incidents{Incidents: &pb.Incidents{Incidents: incidents, Now: int64(now)}}})
	}
}

// ReportIncident takes what a call has done to this node. Bars shows the effect after the next Flush.
func (c *Controller) ReportIncident(call bar.Call, harm pb.Harm, id *pb.IncidentID, now base.Time) {
	c.view.Docket.Report(&pb.Incident{Id: id, Suspect: call.Suspect(bar.Build(c.view.Node.GetBuild())), Harm: harm, Time: int64(now)})
	clear(c.bars.nextTelling)
	c.dirty = true
}

// Bars returns the bars that this node obeys.
func (c *Controller) Bars() *bar.Set { return c.view.Docket.Set() }

// TakeUnsavedBars returns what this node must store about bars, or nil if that has not changed since the last call.
func (c *Controller) TakeUnsavedBars() *pb.KeptBars {
	if !c.bars.unsaved {
		return nil
	}
	c.bars.unsaved = false
	return c.bars.kept
}

// recordIncidents folds the incidents that the leader has heard into the layout. An older cluster version has no
// such rows, so until it rises the nodes keep their incidents.
func (l *leadership) recordIncidents(d *layout.Draft) {
	if l.Layout.ClusterVersion() >= base.ClusterV2 {
		for _, row := range l.Docket.Unrecorded(l.Layout.Bars) {
			d.Put(layout.BarRow(row))
		}
	}
}

// LiftBar lets a barred call run again.
func (c *Controller) LiftBar(req *sharddpb.LiftBarRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planLiftBar, req)})
}

func planLiftBar(e *env, d *layout.Draft, req *sharddpb.LiftBarRequest) (layout.Operation, *refusal.Error) {
	if e.Layout.ClusterVersion() < base.ClusterV2 {
		return layout.Operation{}, refusal.New(refusal.Conflict, "a bar can be lifted only from cluster version 2: "+
			"run \"shardctl upgrade --cluster\", or restart the nodes with a mended build")
	}
	i := slices.IndexFunc(e.Docket.Bars(), func(b bar.Bar) bool { return b.GetId() == req.GetId() })
	if i < 0 || req.GetId() == 0 {
		return layout.Operation{}, refusal.New(refusal.NotFound, "no bar %d is in force: \"shardctl barred\" lists those that are", req.GetId())
	}
	b := e.Docket.Bars()[i]
	d.Put(layout.BarRow(bar.Lifted(b.BarRow, d.Now)))
	var space base.Space
	if in := e.Layout.Spaces[b.Call.Space]; in != nil {
		space = in.Space
	}
	plan := fmt.Sprintf("lift bar %d, of %s in space %q", b.GetId(), b.Call.Handler(), space.Name)
	return layout.NewOperation(layout.KindSet, space, 0, 1, plan).Done(), nil
}
