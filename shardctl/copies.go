package shardctl

import (
	"fmt"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/shardctl/planner"
)

// A space that was made on fewer nodes than it wants replicas grows as nodes join. Its row's Replicas
// rises towards WantedReplicas and never falls by itself, and the balancer then adds the replicas.

// wantedReplicas returns how many replicas a space is to have once there are enough nodes.
func (s *space) wantedReplicas() int { return max(s.replicas, int(s.row.GetWantedReplicas())) }

// dueReplicas returns how many replicas a space should have with the nodes that there are.
func (v *view) dueReplicas(in *space) int {
	if in.replicas == in.wantedReplicas() {
		return in.replicas
	}
	room := v.newPlacement(in.Machine).size()
	return max(in.replicas, min(in.wantedReplicas(), room))
}

// spaceGrowth gives spaces more replicas as nodes join.
type spaceGrowth struct {
	*view
	// next is the earliest time to look again.
	next tick
}

// grow raises the replicas of the spaces for which nodes have joined. It looks once a tick.
func (g *spaceGrowth) grow(d *draft) {
	if g.ticks < g.next {
		return
	}
	g.next = g.ticks + 1
	for _, in := range g.layout.shownSpaces() {
		if due := g.dueReplicas(in); due > in.replicas && !d.full() {
			d.changeSpace(in, func(row *pb.SpaceRow) { row.Replicas = uint32(due) })
		}
	}
}

// reduction is a change in the number of replicas of a shard, or of all those of a space.
type reduction struct {
	// of names the shard or the space.
	of       string
	from, to int
}

// risky reports whether it deletes replicas, and leaves too few to serve through the loss of one.
func (r reduction) risky() bool { return r.to < r.from && r.to < planner.SturdyReplicas }

func (r reduction) String() string {
	return fmt.Sprintf("%s would go from %d to %s, too few to serve through the loss of a node",
		r.of, r.from, count(r.to, "replica"))
}

// check refuses a risky reduction that was not confirmed. A dry run changes nothing, and needs no confirming.
func (r reduction) check(d *draft, confirmed bool) *refusal.Error {
	if !r.risky() || confirmed || d.dryRun {
		return nil
	}
	return refusal.New(refusal.Conflict, "%v; add --yes to go ahead, or set confirm in the request", r)
}

// warn adds a risky reduction to the plan that a dry run shows.
func (r reduction) warn(d *draft, op operation) operation {
	if r.risky() && d.dryRun {
		op.Status.Plan += fmt.Sprintf("; %v, so this needs --yes", r)
	}
	return op
}

// inspectCopies looks for shards of a space that have the wrong number of replicas, or too many in one zone.
// One that is pinned is as an operator left it, and no waiting will change it, so it does not keep the
// cluster from being full.
func (r *reporter) inspectCopies(in *space, f *findings) {
	due, nodes := r.view.dueReplicas(in), r.view.newPlacement(in.Machine)
	for s := range in.from("") {
		voters := len(s.Config.Voters)
		switch {
		case s.pinned && voters < due:
			f.remarks.add("shard %d has %s, and space %q is set to %d; it is pinned, so move it to more nodes, "+
				"or run \"shardctl unpin %[1]d\"", s.Group, count(voters, "replica"), in.Name, due)
		case !s.pinned && voters != due:
			f.flaws.add("shard %d has %s, and space %q is set to %d; \"shardctl balancer\" shows whether it is on, "+
				"and it needs a live node for each replica", s.Group, count(voters, "replica"), in.Name, due)
		default:
			r.inspectZones(s, nodes, f)
		}
	}
	if in.row.GetWantedReplicas() == 0 && in.replicas < planner.SturdyReplicas && nodes.size() >= planner.SturdyReplicas {
		f.remarks.add("space %q keeps %s although there are nodes for %d, and nothing records whether that was asked "+
			"for; settle it with \"shardctl space set %[1]s --replicas N\"", in.Name, count(in.replicas, "replica"), planner.SturdyReplicas)
	}
}
