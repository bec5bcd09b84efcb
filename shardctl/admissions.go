package shardctl

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// admissions decides which of the nodes that register become members.
type admissions struct {
	*observe.View
	// joining holds the latest registrations that have not been looked at.
	joining map[base.NodeID]*sharddpb.Node
}

func newAdmissions(v *observe.View) *admissions {
	return &admissions{View: v, joining: map[base.NodeID]*sharddpb.Node{}}
}

// pending reports whether some node may run another build than the layout shows.
func (a *admissions) pending() bool { return len(a.joining) > 0 }

// admit records registrations. Those that it passes over are sent again.
func (a *admissions) admit(d *layout.Draft) {
	a.addDisplaced()
	defer clear(a.joining)
	taken := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(a.joining)) {
		node, recorded := a.joining[id], a.Layout.Nodes[id]
		current := !recorded.GetRetired() && proto.Equal(recorded.GetNode(), node)
		if d.Full() || taken[node.GetName()] || recorded.GetRemoved() || current {
			continue
		}
		holder := a.Layout.Rival(node)
		if holder == nil {
			taken[node.GetName()] = true
			d.Put(layout.NodeRow(a.Layout.Admitted(node)))
		} else if a.Live(id) && a.Namesakes.WhyWaiting(node, holder) == "" {
			a.passName(d, holder, node)
			return // Whether the next may take a name depends on this.
		}
	}
	if d.Empty() {
		a.endProbation(d)
	}
}

// addDisplaced registers the displaced nodes that are live and have not asked. A node whose build
// takes the loss of its name for final never does.
func (a *admissions) addDisplaced() {
	if a.Ticks%repeatTicks != 0 {
		return
	}
	for _, node := range a.Layout.Former {
		if id := layout.IDOf(node); a.Live(id) && !a.Namesakes.Has(id) && a.joining[id] == nil {
			a.joining[id] = node
		}
	}
}

// passName makes node the member in holder's place.
func (a *admissions) passName(d *layout.Draft, holder, node *sharddpb.Node) {
	a.Logger.Warn(string(event.NamePassed),
		"name", node.GetName(), "old", holder.GetId(), "new", node.GetId(), "address", node.GetAddress())
	former := proto.CloneOf(a.Layout.Nodes[layout.IDOf(holder)])
	former.Retired, former.Replacement = true, cmp.Or(former.GetReplacement(), node.GetId())
	// If a node is awaited already, then this is its return, or its name changes hands again, or
	// the newcomer has outwaited a probation.
	former.Awaited = a.Layout.Awaited == nil
	d.Put(layout.NodeRow(former))
	d.Put(layout.NodeRow(a.Layout.Admitted(node)))
	a.ResetHealth(layout.IDOf(node))
}

// endProbation stops awaiting a displaced node once its successor has been live, or silent, for the
// length of --repair-after.
func (a *admissions) endProbation(d *layout.Draft) {
	if id := a.Layout.Probation(); a.Layout.Awaited != nil && (id == 0 || a.Steady(id)) {
		d.StopAwaiting()
	}
}
