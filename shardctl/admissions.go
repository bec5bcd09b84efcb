package shardctl

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	sharddpb "github.com/shardd/shardd/proto"
)

// admissions decides which of the nodes that register become members.
type admissions struct {
	*view
	// joining holds the latest registrations that have not been looked at.
	joining map[base.NodeID]*sharddpb.Node
}

func newAdmissions(v *view) *admissions {
	return &admissions{view: v, joining: map[base.NodeID]*sharddpb.Node{}}
}

// pending reports whether some node may run another build than the layout shows.
func (a *admissions) pending() bool { return len(a.joining) > 0 }

// admit records registrations. Those that it passes over are sent again.
func (a *admissions) admit(d *draft) {
	a.addDisplaced()
	defer clear(a.joining)
	taken := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(a.joining)) {
		node, recorded := a.joining[id], a.layout.nodes[id]
		current := !recorded.GetRetired() && proto.Equal(recorded.GetNode(), node)
		if d.full() || taken[node.GetName()] || recorded.GetRemoved() || current {
			continue
		}
		holder := a.layout.rival(node)
		if holder == nil {
			taken[node.GetName()] = true
			d.put(nodeRow(a.layout.admitted(node)))
		} else if a.Live(id) && a.namesakes.whyWaiting(node, holder) == "" {
			a.passName(d, holder, node)
			return // Whether the next may take a name depends on this.
		}
	}
	if d.empty() {
		a.endProbation(d)
	}
}

// addDisplaced registers the displaced nodes that are live and have not asked. A node whose build
// takes the loss of its name for final never does.
func (a *admissions) addDisplaced() {
	if a.ticks%repeatTicks != 0 {
		return
	}
	for _, node := range a.layout.former {
		if id := idOf(node); a.Live(id) && !a.namesakes.has(id) && a.joining[id] == nil {
			a.joining[id] = node
		}
	}
}

// passName makes node the member in holder's place.
func (a *admissions) passName(d *draft, holder, node *sharddpb.Node) {
	a.logger.Warn(string(event.NamePassed),
		"name", node.GetName(), "old", holder.GetId(), "new", node.GetId(), "address", node.GetAddress())
	former := proto.CloneOf(a.layout.nodes[idOf(holder)])
	former.Retired, former.Replacement = true, cmp.Or(former.GetReplacement(), node.GetId())
	// If a node is awaited already, then this is its return, or its name changes hands again, or
	// the newcomer has outwaited a probation.
	former.Awaited = a.layout.awaited == nil
	d.put(nodeRow(former))
	d.put(nodeRow(a.layout.admitted(node)))
	a.resetHealth(idOf(node))
}

// endProbation stops awaiting a displaced node once its successor has been live, or silent, for the
// length of --repair-after.
func (a *admissions) endProbation(d *draft) {
	if id := a.layout.probation(); a.layout.awaited != nil && (id == 0 || a.steady(id)) {
		d.stopAwaiting()
	}
}
