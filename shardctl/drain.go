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
	"github.com/shardd/shardd/shardctl/planner"
)

// maxListedMoves bounds the moves that a dry run spells out.
const maxListedMoves = 20

func (l *layout) drain(id base.NodeID) pb.NodeRow_Drain { return l.nodes[id].GetDrain() }

// draining reports whether a node is to lead nothing, whether or not it keeps its replicas.
func (l *layout) draining(id base.NodeID) bool { return l.drain(id) != pb.NodeRow_DRAIN_UNSPECIFIED }

var drainRules = kindRules{drive: func(r *run) driver { return &drainDriver{run: r} }}

// drainDriver waits while the balancer empties a node, and then removes the node if that was asked.
type drainDriver struct {
	*run
	// recount is when it next counts what the node holds.
	recount tick
	// giveUp is when a drain that is held back is next checked. It is zero while nothing holds it back.
	giveUp tick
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

func planChange(e *env, d *draft, req *sharddpb.ChangeNodeRequest) (operation, *refusal.Error) {
	node, refused := e.layout.findNode(strings.TrimSpace(req.GetName()))
	if refused != nil {
		return operation{}, refused
	}
	if req.GetChange() == sharddpb.ChangeNodeRequest_CHANGE_REPLACE {
		successor, refused := e.namesakes.findSuccessor(node, strings.TrimSpace(req.GetReplacement()))
		if refused != nil {
			return operation{}, refused
		}
		if successor != nil {
			return planSuccession(e, d, node, successor)
		}
	}
	op, row, refused := newChange(e.view, node, req)
	if refused != nil {
		return operation{}, refused
	}
	earlier := e.layout.operations.changing(op.node())
	if earlier.kind() == op.kind() && proto.Equal(row, e.layout.nodes[op.node()]) && !d.dryRun {
		return earlier, nil
	}
	if op.kind() == kindUndrain {
		op = op.done()
	} else {
		if refused := d.checkRoom(); refused != nil {
			return operation{}, refused
		}
		moves, refused := checkDrain(e, row)
		if refused != nil {
			return operation{}, refused
		}
		op.Status.Steps = uint32(remaining(e.view, op.node(), row.GetDrain()))
		op.Status.Plan += ", which " + burdenText(int(op.Status.GetSteps()), row.GetDrain())
		if d.dryRun {
			op.Status.Plan += movesText(e.view, moves)
		}
	}
	if earlier.exists() {
		d.update(earlier.failed("an operator has since asked to " + op.GetStatus().GetPlan()))
	}
	d.put(nodeRow(row))
	return op, nil
}

// newChange returns the operation that a request asks for, and the node's row once it has begun.
func newChange(v *view, node *sharddpb.Node, req *sharddpb.ChangeNodeRequest) (operation, *pb.NodeRow, *refusal.Error) {
	row, name, heir := &pb.NodeRow{Node: node, Drain: pb.NodeRow_DRAIN_ALL}, node.GetName(), strings.TrimSpace(req.GetReplacement())
	if (req.GetChange() == sharddpb.ChangeNodeRequest_CHANGE_REPLACE) != (heir != "") {
		return operation{}, nil, refusal.New(refusal.Invalid, "replacing a node takes the name of its replacement, and no other change does")
	}
	var k kind
	var plan string
	switch req.GetChange() {
	case sharddpb.ChangeNodeRequest_CHANGE_DRAIN:
		k, plan = kindDrain, "drain "+name
	case sharddpb.ChangeNodeRequest_CHANGE_DRAIN_LEADERS:
		k, plan, row.Drain = kindDrain, "drain the leaderships of "+name, pb.NodeRow_DRAIN_LEADERS
	case sharddpb.ChangeNodeRequest_CHANGE_UNDRAIN:
		k, plan, row.Drain = kindUndrain, "put "+name+" back in service", pb.NodeRow_DRAIN_UNSPECIFIED
	case sharddpb.ChangeNodeRequest_CHANGE_REMOVE:
		k, plan = kindRemove, "remove "+name
	case sharddpb.ChangeNodeRequest_CHANGE_REPLACE:
		replacement, refused := findReplacement(v, node, heir)
		if refused != nil {
			return operation{}, nil, refused
		}
		k, plan, row.Replacement = kindReplace, fmt.Sprintf("put %s in the place of %s", heir, name), replacement.GetId()
	default:
		return operation{}, nil, refusal.New(refusal.Invalid, "the request names no change that this build knows")
	}
	op := newOperation(k, base.Space{}, 0, 1, plan)
	op.Node = node.GetId()
	return op, row, nil
}

// findReplacement returns the named node, if it can take everything that old holds.
func findReplacement(v *view, old *sharddpb.Node, name string) (*sharddpb.Node, *refusal.Error) {
	node, refused := v.layout.findNode(name)
	switch {
	case refused != nil:
		return nil, refused
	case node == old:
		return nil, refusal.New(refusal.Invalid, "node %q cannot replace itself, and no other node waits for that name; \"shardctl status\" names those that do", name)
	}
	for s := range v.layout.allShards() {
		if s.heldBy(idOf(old)) {
			if refused := v.checkTarget(s, node); refused != nil {
				return nil, refused
			}
		}
	}
	return node, v.checkIntake(node)
}

// checkDrain returns the moves that giving a node this row would take, or why they cannot be made.
func checkDrain(e *env, row *pb.NodeRow) ([]planner.Move, *refusal.Error) {
	id := idOf(row.GetNode())
	if e.layout.shards[base.ControllerGroup] == nil || e.newlyElected() {
		return nil, whyTooSoon()
	}
	if e.layout.inService() == 1 && e.layout.drain(id) != pb.NodeRow_DRAIN_ALL {
		return nil, refusal.New(refusal.Conflict, "node %q is the only node in service; start or undrain another first", row.GetNode().GetName())
	}
	nodes := maps.Clone(e.layout.nodes)
	nodes[id] = row
	moves, holds := planner.CheckDrain(&e.balancer.newSurvey(nodes).cluster, e.settings.Limits, id)
	if len(holds) > 0 {
		return nil, refusal.New(refusal.Conflict, "%s; %s", e.balancer.holdText(holds[0]), remedy(holds[0].Obstacle))
	}
	if row.GetDrain() == pb.NodeRow_DRAIN_ALL {
		if refused := checkSpare(e.view, row.GetNode()); refused != nil {
			return nil, refused
		}
	}
	for _, move := range moves {
		if !majority(move.Voters, e.alive) {
			return nil, refusal.New(refusal.Conflict, "%s would be left on %s, too few of which are live for a majority; %s",
				shardText(e.layout.shards[move.Shard]), e.nameList(move.Voters), remedy(planner.NoMajority))
		}
	}
	return moves, nil
}

// checkSpare refuses to take a node out of service if a space would be left with fewer nodes than
// replicas. Its shards may do without the node for now, being pinned or short, but not for good.
func checkSpare(v *view, leaving *sharddpb.Node) *refusal.Error {
	for _, name := range slices.Sorted(maps.Keys(v.layout.named)) { // unordered: sorted here
		in, left := v.layout.named[name], 0
		for _, node := range v.layout.members {
			if node.GetId() != leaving.GetId() && v.layout.drain(idOf(node)) != pb.NodeRow_DRAIN_ALL &&
				v.layout.runs(node, in.Machine) {
				left++
			}
		}
		if left < in.replicas && slices.Contains(leaving.GetMachines(), in.Machine) {
			return refusal.New(refusal.Conflict, "space %q keeps %s of each shard, and would be left with %s; %s",
				name, count(in.replicas, "replica"), count(left, "node"), remedy(planner.NoNode))
		}
	}
	return nil
}

func burdenText(n int, drain pb.NodeRow_Drain) string {
	if drain == pb.NodeRow_DRAIN_LEADERS {
		return "leads " + count(n, "shard")
	}
	return "holds " + count(n, "replica")
}

func movesText(v *view, moves []planner.Move) string {
	var text strings.Builder
	for _, move := range moves[:min(len(moves), maxListedMoves)] {
		if which := shardText(v.layout.shards[move.Shard]); move.To == 0 {
			fmt.Fprintf(&text, "; %s does without it", which)
		} else {
			fmt.Fprintf(&text, "; %s goes to %s", which, v.nodeName(move.To))
		}
	}
	if more := len(moves) - maxListedMoves; more > 0 {
		fmt.Fprintf(&text, "; and %d more", more)
	}
	return text.String()
}

// remaining counts the shards, the controller's too, that keep a node from being drained.
func remaining(v *view, id base.NodeID, drain pb.NodeRow_Drain) int {
	n := 0
	for s := range v.layout.allShards() {
		if !s.heldBy(id) {
			continue
		}
		// A shard whose leader is not known yet may turn out to be led here.
		leader := v.leaderOf(s)
		if drain == pb.NodeRow_DRAIN_ALL || leader == id || (leader == 0 && v.mayBeElecting(s)) {
			n++
		}
	}
	return n
}

// expecting reports whether a running operation may yet give a node what it is being drained of.
func (r *drainDriver) expecting(id base.NodeID, drain pb.NodeRow_Drain) bool {
	return slices.ContainsFunc(r.layout.operations.running, func(op operation) bool {
		return op.GetLeader() == uint64(id) || (drain == pb.NodeRow_DRAIN_ALL && slices.Contains(op.GetVoters(), uint64(id)))
	})
}

// recheck says why a drain that was possible no longer is, so that it does not run for ever. It
// looks only when the planner has long been held back with every node up, so waiting will not help.
func (r *drainDriver) recheck(row *pb.NodeRow) *refusal.Error {
	held := slices.ContainsFunc(r.balancer.holds, func(h planner.Hold) bool { return h.Reason == planner.Draining })
	if !held || slices.ContainsFunc(r.layout.members, func(n *sharddpb.Node) bool { return !r.alive(idOf(n)) }) {
		r.giveUp = 0
		return nil
	}
	if r.giveUp != 0 && r.ticks < r.giveUp {
		return nil
	}
	due := r.giveUp != 0
	r.giveUp = r.ticks + r.timeouts(moveTimeouts)
	if !due || row.GetRetired() {
		return nil
	}
	if _, refused := checkDrain(r.env, row); refused != nil && refused.GetCode() == refusal.Conflict {
		return refused
	}
	return nil
}

func (r *drainDriver) advance(d *draft, op operation) operation {
	if r.ticks < r.recount {
		return op
	}
	r.recount = r.ticks + repeatTicks
	id := op.node()
	row := r.layout.nodes[id]
	if n := remaining(r.view, id, row.GetDrain()); n > 0 || r.expecting(id, row.GetDrain()) {
		if refused := r.recheck(row); refused != nil {
			d.put(nodeRow(&pb.NodeRow{Node: row.GetNode()}))
			return op.failed(fmt.Sprintf("%v; %s is in service again", refused, r.nodeName(id)))
		}
		r.waiting(max(0, int(op.GetStatus().GetSteps())-n), "%s still %s", r.nodeName(id), burdenText(n, row.GetDrain()))
		for _, hold := range r.balancer.holds {
			if hold.Reason == planner.Draining || (hold.Reason == planner.Repair && !r.alive(id)) {
				r.step += "; " + r.balancer.holdText(hold)
			}
		}
		return op
	}
	if op.kind() != kindDrain && !row.GetRemoved() {
		row = proto.CloneOf(row)
		row.Retired, row.Removed = true, true
		d.put(nodeRow(row))
	}
	return op.done()
}

// planSuccession gives a member's name to its namesake at an operator's request, with no probation.
// The operation removes the member once its replicas have moved.
func planSuccession(e *env, d *draft, holder, node *sharddpb.Node) (operation, *refusal.Error) {
	if refused := d.checkRoom(); refused != nil {
		return operation{}, refused
	}
	held := remaining(e.view, idOf(holder), pb.NodeRow_DRAIN_ALL)
	plan := fmt.Sprintf("put the new %s at %s in the place of the old, which %s",
		node.GetName(), quote(node.GetAddress()), burdenText(held, pb.NodeRow_DRAIN_ALL))
	op := newOperation(kindReplace, base.Space{}, 0, 1, plan)
	op.Node, op.Status.Steps = holder.GetId(), uint32(held)
	if earlier := e.layout.operations.changing(idOf(holder)); earlier.exists() {
		d.update(earlier.failed("an operator has since asked to " + plan))
	}
	if awaited := e.layout.awaited; awaited.GetNode().GetName() == node.GetName() && awaited.GetNode().GetId() != node.GetId() {
		d.stopAwaiting()
	}
	d.put(nodeRow(&pb.NodeRow{Node: holder, Retired: true, Drain: pb.NodeRow_DRAIN_ALL, Replacement: node.GetId()}))
	d.put(nodeRow(&pb.NodeRow{Node: node}))
	return op, nil
}
