package shardctl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/planner"
	"github.com/shardd/shardd/shardctl/words"
)

// maxListedMoves bounds the moves that a dry run spells out.
const maxListedMoves = 20

var drainRules = kindRules{drive: func(r *run) driver { return &drainDriver{run: r} }}

// drainDriver waits while the balancer empties a node, and then removes the node if that was asked.
type drainDriver struct {
	*run
	// recount is when it next counts what the node holds.
	recount observe.Tick
	// giveUp is when a drain that is held back is next checked. It is zero while nothing holds it back.
	giveUp observe.Tick
}

// ChangeNode drains, undrains, removes or replaces a node. The operation only marks the node and
// waits: the planner moves what it holds, even while the balancer is off. It takes the place of any
// other that is running for that node.
func (c *Controller) ChangeNode(req *sharddpb.ChangeNodeRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), dryRun: req.GetDryRun(), reply: reply,
		plan: planWith(planChange, req),
	})
}

func planChange(e *env, d *layout.Draft, req *sharddpb.ChangeNodeRequest) (layout.Operation, *refusal.Error) {
	node, refused := e.Layout.FindNode(strings.TrimSpace(req.GetName()))
	if refused != nil {
		return layout.Operation{}, refused
	}
	if req.GetChange() == sharddpb.ChangeNodeRequest_CHANGE_REPLACE {
		successor, refused := e.Namesakes.FindSuccessor(node, strings.TrimSpace(req.GetReplacement()))
		if refused != nil {
			return layout.Operation{}, refused
		}
		if successor != nil {
			return planSuccession(e, d, node, successor)
		}
	}
	op, row, refused := newChange(e.View, node, req)
	if refused != nil {
		return layout.Operation{}, refused
	}
	earlier := e.Layout.Operations.Changing(op.NodeID())
	if earlier.Kind() == op.Kind() && proto.Equal(row, e.Layout.Nodes[op.NodeID()]) && !d.DryRun {
		return earlier, nil
	}
	if op.Kind() == layout.KindUndrain {
		op = op.Done()
	} else {
		if refused := d.CheckRoom(); refused != nil {
			return layout.Operation{}, refused
		}
		moves, refused := checkDrain(e, row)
		if refused != nil {
			return layout.Operation{}, refused
		}
		op.Status.Steps = uint32(remaining(e.View, op.NodeID(), row.GetDrain()))
		op.Status.Plan += ", which " + burdenText(int(op.Status.GetSteps()), row.GetDrain())
		if d.DryRun {
			op.Status.Plan += movesText(e.View, moves)
		}
	}
	if earlier.Exists() {
		d.Update(earlier.Failed("an operator has since asked to " + op.GetStatus().GetPlan()))
	}
	d.Put(layout.NodeRow(row))
	return op, nil
}

// newChange returns the operation that a request asks for, and the node's row once it has begun.
func newChange(
	v *observe.View, node *sharddpb.Node, req *sharddpb.ChangeNodeRequest,
) (layout.Operation, *pb.NodeRow, *refusal.Error) {
	row, name, heir := &pb.NodeRow{Node: node, Drain: pb.NodeRow_DRAIN_ALL}, node.GetName(), strings.TrimSpace(req.GetReplacement())
	if (req.GetChange() == sharddpb.ChangeNodeRequest_CHANGE_REPLACE) != (heir != "") {
		return layout.Operation{}, nil, refusal.New(refusal.Invalid, "replacing a node takes the name of its "+
			"replacement, and no other change does")
	}
	var k layout.Kind
	var plan string
	switch req.GetChange() {
	case sharddpb.ChangeNodeRequest_CHANGE_DRAIN:
		k, plan = layout.KindDrain, "drain "+name
	case sharddpb.ChangeNodeRequest_CHANGE_DRAIN_LEADERS:
		k, plan, row.Drain = layout.KindDrain, "drain the leaderships of "+name, pb.NodeRow_DRAIN_LEADERS
	case sharddpb.ChangeNodeRequest_CHANGE_UNDRAIN:
		k, plan, row.Drain = layout.KindUndrain, "put "+name+" back in service", pb.NodeRow_DRAIN_UNSPECIFIED
	case sharddpb.ChangeNodeRequest_CHANGE_REMOVE:
		k, plan = layout.KindRemove, "remove "+name
	case sharddpb.ChangeNodeRequest_CHANGE_REPLACE:
		replacement, refused := findReplacement(v, node, heir)
		if refused != nil {
			return layout.Operation{}, nil, refused
		}
		k, plan = layout.KindReplace, fmt.Sprintf("put %s in the place of %s", heir, name)
		row.Replacement = replacement.GetId()
	default:
		return layout.Operation{}, nil, refusal.New(refusal.Invalid, "the request names no change that this build knows")
	}
	op := layout.NewOperation(k, base.Space{}, 0, 1, plan)
	op.Node = node.GetId()
	return op, row, nil
}

// findReplacement returns the named node, if it can take everything that old holds.
func findReplacement(v *observe.View, old *sharddpb.Node, name string) (*sharddpb.Node, *refusal.Error) {
	node, refused := v.Layout.FindNode(name)
	switch {
	case refused != nil:
		return nil, refused
	case node == old:
		return nil, refusal.New(refusal.Invalid, "node %q cannot replace itself, "+
			"and no other node waits for that name; \"shardctl status\" names those that do", name)
	}
	for s := range v.Layout.AllShards() {
		if s.HeldBy(layout.IDOf(old)) {
			if refused := v.CheckTarget(s, node); refused != nil {
				return nil, refused
			}
		}
	}
	return node, v.CheckIntake(node)
}

// checkDrain returns the moves that giving a node this row would take, or why they cannot be made.
func checkDrain(e *env, row *pb.NodeRow) ([]planner.Move, *refusal.Error) {
	id := layout.IDOf(row.GetNode())
	if e.Layout.Shards[base.ControllerGroup] == nil || e.NewlyElected() {
		return nil, observe.WhyTooSoon()
	}
	if e.Layout.InService() == 1 && e.Layout.Drain(id) != pb.NodeRow_DRAIN_ALL {
		return nil, refusal.New(refusal.Conflict, "node %q is the only node in service; start or undrain another first",
			row.GetNode().GetName())
	}
	nodes := maps.Clone(e.Layout.Nodes)
	nodes[id] = row
	moves, holds := planner.CheckDrain(&e.balancer.newSurvey(nodes).cluster, e.Settings.Limits, id)
	if len(holds) > 0 {
		return nil, refusal.New(refusal.Conflict, "%s; %s", e.balancer.holdText(holds[0]), remedy(holds[0].Obstacle))
	}
	if row.GetDrain() == pb.NodeRow_DRAIN_ALL {
		if refused := checkSpare(e.View, row.GetNode()); refused != nil {
			return nil, refused
		}
	}
	for _, move := range moves {
		if !layout.Majority(move.Voters, e.Alive) {
			return nil, refusal.New(refusal.Conflict, "%s would be left on %s, too few of which are live for a majority; %s",
				layout.ShardText(e.Layout.Shards[move.Shard]), e.NameList(move.Voters), remedy(planner.NoMajority))
		}
	}
	return moves, nil
}

// checkSpare refuses to take a node out of service if a space would be left with fewer nodes than
// replicas. Its shards may do without the node for now, being pinned or short, but not for good.
func checkSpare(v *observe.View, leaving *sharddpb.Node) *refusal.Error {
	for _, in := range v.Layout.UserSpaces() {
		left := 0
		for _, node := range v.Layout.Members {
			if node.GetId() != leaving.GetId() && v.Layout.Drain(layout.IDOf(node)) != pb.NodeRow_DRAIN_ALL &&
				v.Layout.Runs(node, in.Machine) {
				left++
			}
		}
		if left < in.Replicas && slices.Contains(leaving.GetMachines(), in.Machine) {
			return refusal.New(refusal.Conflict, "space %q keeps %s of each shard, and would be left with %s; %s",
				in.Name, words.Count(in.Replicas, "replica"), words.Count(left, "node"), remedy(planner.NoNode))
		}
	}
	return nil
}

func burdenText(n int, drain pb.NodeRow_Drain) string {
	if drain == pb.NodeRow_DRAIN_LEADERS {
		return "leads " + words.Count(n, "shard")
	}
	return "holds " + words.Count(n, "replica")
}

func movesText(v *observe.View, moves []planner.Move) string {
	var text strings.Builder
	for _, move := range moves[:min(len(moves), maxListedMoves)] {
		if which := layout.ShardText(v.Layout.Shards[move.Shard]); move.To == 0 {
			fmt.Fprintf(&text, "; %s does without it", which)
		} else {
			fmt.Fprintf(&text, "; %s goes to %s", which, v.NodeName(move.To))
		}
	}
	if more := len(moves) - maxListedMoves; more > 0 {
		fmt.Fprintf(&text, "; and %d more", more)
	}
	return text.String()
}

// remaining counts the shards, the controller's too, that keep a node from being drained.
func remaining(v *observe.View, id base.NodeID, drain pb.NodeRow_Drain) int {
	n := 0
	for s := range v.Layout.AllShards() {
		if !s.HeldBy(id) {
			continue
		}
		// A shard whose leader is not known yet may turn out to be led here.
		leader := v.LeaderOf(s)
		if drain == pb.NodeRow_DRAIN_ALL || leader == id || (leader == 0 && v.MayBeElecting(s)) {
			n++
		}
	}
	return n
}

// expecting reports whether a running operation may yet give a node what it is being drained of.
func (r *drainDriver) expecting(id base.NodeID, drain pb.NodeRow_Drain) bool {
	return slices.ContainsFunc(r.Layout.Operations.Running, func(op layout.Operation) bool {
		return op.GetLeader() == uint64(id) || (drain == pb.NodeRow_DRAIN_ALL && slices.Contains(op.GetVoters(), uint64(id)))
	})
}

// recheck says why a drain that was possible no longer is, so that it does not run for ever. It
// looks only when the planner has long been held back with every node up, so waiting will not help.
func (r *drainDriver) recheck(row *pb.NodeRow) *refusal.Error {
	held := slices.ContainsFunc(r.balancer.holds, func(h planner.Hold) bool { return h.Reason == planner.Draining })
	if !held || slices.ContainsFunc(r.Layout.Members, func(n *sharddpb.Node) bool { return !r.Alive(layout.IDOf(n)) }) {
		r.giveUp = 0
		return nil
	}
	if r.giveUp != 0 && r.Ticks < r.giveUp {
		return nil
	}
	due := r.giveUp != 0
	r.giveUp = r.Ticks + r.Timeouts(moveTimeouts)
	if !due || row.GetRetired() {
		return nil
	}
	if _, refused := checkDrain(r.env, row); refused != nil && refused.GetCode() == refusal.Conflict {
		return refused
	}
	return nil
}

func (r *drainDriver) advance(d *layout.Draft, op layout.Operation) layout.Operation {
	if r.Ticks < r.recount {
		return op
	}
	r.recount = r.Ticks + repeatTicks
	id := op.NodeID()
	row := r.Layout.Nodes[id]
	if n := remaining(r.View, id, row.GetDrain()); n > 0 || r.expecting(id, row.GetDrain()) {
		if refused := r.recheck(row); refused != nil {
			d.Put(layout.NodeRow(&pb.NodeRow{Node: row.GetNode()}))
			return op.Failed(fmt.Sprintf("%v; %s is in service again", refused, r.NodeName(id)))
		}
		r.waiting(max(0, int(op.GetStatus().GetSteps())-n), "%s still %s", r.NodeName(id), burdenText(n, row.GetDrain()))
		for _, hold := range r.balancer.holds {
			if hold.Reason == planner.Draining || (hold.Reason == planner.Repair && !r.Alive(id)) {
				r.step += "; " + r.balancer.holdText(hold)
			}
		}
		return op
	}
	if op.Kind() != layout.KindDrain && !row.GetRemoved() {
		row = proto.CloneOf(row)
		row.Retired, row.Removed = true, true
		d.Put(layout.NodeRow(row))
	}
	return op.Done()
}

// planSuccession gives a member's name to its namesake at an operator's request, with no probation.
// The operation removes the member once its replicas have moved.
func planSuccession(e *env, d *layout.Draft, holder, node *sharddpb.Node) (layout.Operation, *refusal.Error) {
	if refused := d.CheckRoom(); refused != nil {
		return layout.Operation{}, refused
	}
	held := remaining(e.View, layout.IDOf(holder), pb.NodeRow_DRAIN_ALL)
	plan := fmt.Sprintf("put the new %s at %s in the place of the old, which %s",
		node.GetName(), words.Quote(node.GetAddress()), burdenText(held, pb.NodeRow_DRAIN_ALL))
	op := layout.NewOperation(layout.KindReplace, base.Space{}, 0, 1, plan)
	op.Node, op.Status.Steps = holder.GetId(), uint32(held)
	if earlier := e.Layout.Operations.Changing(layout.IDOf(holder)); earlier.Exists() {
		d.Update(earlier.Failed("an operator has since asked to " + plan))
	}
	if awaited := e.Layout.Awaited; awaited.GetNode().GetName() == node.GetName() &&
		awaited.GetNode().GetId() != node.GetId() {
		d.StopAwaiting()
	}
	d.Put(layout.NodeRow(&pb.NodeRow{Node: holder, Retired: true, Drain: pb.NodeRow_DRAIN_ALL, Replacement: node.GetId()}))
	d.Put(layout.NodeRow(&pb.NodeRow{Node: node}))
	return op, nil
}

func remedy(obstacle planner.Obstacle) string {
	switch obstacle {
	case planner.NoNode:
		return "start another node, or lower the space's --replicas"
	case planner.NoMachine:
		return "start a node that has the machine, at the version in force"
	case planner.NoRoom:
		return "free some disk space, or start another node"
	case planner.NoLeader:
		return "give the shard another live replica on a node in service"
	default:
		return "bring the dead nodes back first"
	}
}
