package shardctl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// moveTimeouts is how many election timeouts a node that is being added may stay dead before its
// move is undone: long enough to outlast a restart.
const moveTimeouts = 10

// The steps of a move.
const (
	moveAdding = iota
	moveCatchingUp
	moveSwitching
	moveElecting
	moveSteps
)

// Move starts an operation that changes a shard's voters, and pins the shard.
func (c *Controller) Move(req *sharddpb.MoveRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), dryRun: req.GetDryRun(), reply: reply,
		plan: func(d *draft) (operation, *refusal.Error) { return c.planMove(d, req) },
	})
}

func (c *Controller) planMove(d *draft, req *sharddpb.MoveRequest) (operation, *refusal.Error) {
	s, refused := c.idleShard(d, base.GroupID(req.GetShard()))
	if refused != nil {
		return operation{}, refused
	}
	var voters []base.NodeID
	switch names, from, to := req.GetReplicas(), strings.TrimSpace(req.GetFrom()), strings.TrimSpace(req.GetTo()); {
	case len(names) > 0 && from == "" && to == "":
		voters, refused = c.namedVoters(s, names)
	case len(names) == 0 && from != "" && to != "":
		voters, refused = c.swappedVoters(s, from, to)
	default:
		refused = refusal.New(refusal.Invalid, "a move needs either --replicas, or both --from and --to")
	}
	if refused == nil {
		refused = c.checkLeader(s)
	}
	if refused == nil {
		refused = c.checkVoters(s, voters)
	}
	fewer := reduction{shardText(s), len(s.Config.Voters), len(voters)}
	if refused == nil {
		refused = fewer.check(d, req.GetConfirm())
	}
	if refused != nil {
		return operation{}, refused
	}
	if !s.pinned {
		d.put(shardRow(s.Descriptor, marks{pinned: true, fixedStart: s.fixedStart}))
	}
	op := fewer.warn(d, c.newMove(s, voters))
	if sameNodes(voters, s.Config.Voters) && s.Config.Settled() {
		return op.done(), nil
	}
	return op, nil
}

// Unpin lets the balancer move a shard again.
func (c *Controller) Unpin(req *sharddpb.UnpinRequest, reply Reply) {
	group := base.GroupID(req.GetShard())
	c.enqueue(request{id: req.GetRequestId(), shard: group, reply: reply, plan: func(d *draft) (operation, *refusal.Error) {
		s, refused := c.findShard(group)
		if refused != nil {
			return operation{}, refused
		}
		if s.pinned {
			if refused := c.unpinning(s).check(d, req.GetConfirm()); refused != nil {
				return operation{}, refused
			}
			d.put(shardRow(s.Descriptor, marks{fixedStart: s.fixedStart}))
		}
		t := c.track(group)
		t.spared, t.vetoed = 0, 0
		return newOperation(kindSet, s.Space, group, 1, "unpin "+shardText(s)).done(), nil
	}})
}

// unpinning returns what the balancer will do to the number of a shard's replicas once it is unpinned.
func (c *Controller) unpinning(s *shard) reduction {
	voters := len(s.Config.Voters)
	if op := c.layout.operations.holderOf(s.Group, s.Space.ID); op.kind() == kindMove {
		voters = max(voters, len(op.GetVoters()))
	}
	if s.Group == base.ControllerGroup {
		return reduction{shardText(s), voters, c.layout.votersWanted()}
	}
	return reduction{shardText(s), voters, c.dueReplicas(s.space)}
}

func (c *Controller) newMove(s *shard, voters []base.NodeID) operation {
	plan := fmt.Sprintf("move %s from %s to %s", shardText(s), c.nameList(nodesOf(s.Config.Voters)), c.nameList(voters))
	if sameNodes(voters, s.Config.Voters) {
		plan = fmt.Sprintf("keep %s on %s", shardText(s), c.nameList(voters))
	}
	op := newOperation(kindMove, s.Space, s.Group, moveSteps, plan)
	op.Voters = convertIDs[uint64](voters)
	return op
}

func (c *Controller) namedVoters(s *shard, names []string) ([]base.NodeID, *refusal.Error) {
	if len(names) > base.MaxReplicas {
		return nil, refusal.New(refusal.Invalid, "a shard has at most %d replicas, not %d", base.MaxReplicas, len(names))
	}
	var voters []base.NodeID
	for _, name := range names {
		node, refused := c.findNode(strings.TrimSpace(name))
		if refused != nil {
			return nil, refused
		}
		if slices.Contains(voters, idOf(node)) {
			return nil, refusal.New(refusal.Invalid, "node %q is repeated; a node holds at most one replica of a shard", node.GetName())
		}
		voters = append(voters, idOf(node))
	}
	if sameNodes(voters, s.Config.Voters) {
		return voters, nil
	}
	for _, id := range voters {
		if refused := c.checkTarget(s, c.layout.nodes[id].GetNode()); refused != nil {
			return nil, refused
		}
	}
	return voters, nil
}

func (c *Controller) swappedVoters(s *shard, from, to string) ([]base.NodeID, *refusal.Error) {
	voters := nodesOf(s.Config.Voters)
	// A retired node is found by its former name, so that its replica can be replaced.
	leaving := slices.IndexFunc(voters, func(id base.NodeID) bool {
		return c.layout.retired(id) && (c.layout.nodes[id].GetNode().GetName() == from || c.NodeName(id) == from)
	})
	if leaving < 0 {
		node, refused := c.findNode(from)
		if refused != nil {
			return nil, refused
		}
		leaving = slices.Index(voters, idOf(node))
		if leaving < 0 {
			return nil, refusal.New(refusal.Conflict, "node %q holds no replica of shard %d, which is on %s", from, s.Group, c.nameList(voters))
		}
	}
	node, refused := c.findNode(to)
	if refused != nil {
		return nil, refused
	}
	switch i := slices.Index(voters, idOf(node)); {
	case i == leaving:
		return voters, nil
	case i >= 0:
		return nil, refusal.New(refusal.Conflict, "node %q already holds a replica of shard %d, which is on %s; choose another node", to, s.Group, c.nameList(voters))
	}
	voters[leaving] = idOf(node)
	return voters, c.checkTarget(s, node)
}

func (c *Controller) checkVoters(s *shard, voters []base.NodeID) *refusal.Error {
	if wanted := c.layout.votersWanted(); s.Group == base.ControllerGroup && len(voters) < wanted {
		return refusal.New(refusal.Conflict, "with %s the controller keeps at least %s, so name that many",
			count(c.layout.inService(), "node"), count(wanted, "voter"))
	}
	if !majority(voters, c.host.Live) {
		return refusal.New(refusal.Conflict, "too few of %s are live for shard %d to have a majority there; replace its dead replicas first", c.nameList(voters), s.Group)
	}
	return nil
}

func (c *Controller) advanceMove(op operation, r *run) operation {
	s, heir := c.layout.shards[op.shard()], base.NodeID(op.GetLeader())
	if next, there := c.carry(op, r, s); !there {
		return next
	}
	// A leader that leaves hands over to any voter, which may not be the one that was planned.
	if heir == 0 || c.leaderOf(s) == heir || !c.usable(heir) || c.overdue(r, steerTimeouts) {
		return op.done()
	}
	r.waiting(moveElecting, "waiting for %s to take over", c.NodeName(heir))
	if !c.behind(s, heir) {
		c.orderTransfer(s, op.id(), heir)
	}
	return op
}

// carry takes s towards the operation's voters, or back if that is being undone. It returns the
// row that is to replace op, or op itself, and whether s has settled there with a leader.
func (c *Controller) carry(op operation, r *run, s *shard) (operation, bool) {
	if reason := c.lost(s); reason != "" {
		return op.failed(reason), false
	}
	voters := convertIDs[base.NodeID](op.GetVoters())
	arrived := sameNodes(voters, s.Config.Voters)
	switch {
	case s.Config.Joint():
		r.waiting(moveSwitching, "handing the vote to %s", c.nameList(voters))
	case arrived && s.Config.Settled() && c.leaderOf(s) != 0:
		return op, true
	case arrived && s.Config.Settled():
		r.waiting(moveElecting, "waiting for shard %d to have a leader", s.Group)
	case arrived:
		r.waiting(moveSwitching, "removing %s", c.nameList(nodesOf(s.Config.Learners)))
		c.orderNoLearners(s, op.id())
	case op.GetUndoing() == "" || !c.undoable(s, voters):
		return c.approach(op, r, s, voters), false
	case s.Config.Settled():
		// An order still on its way can add learners, but none can make them voters: that takes
		// an order for the configuration that has them.
		return op.failed(fmt.Sprintf("%s, so shard %d stays on %s", op.GetUndoing(), s.Group, c.nameList(nodesOf(s.Config.Voters)))), false
	default:
		r.waiting(moveAdding, "undoing the move, because %s", op.GetUndoing())
		c.orderNoLearners(s, op.id())
	}
	return op, false
}

// undoable reports whether a move that is short of its joint configuration can be given up. One that
// adds nobody has no step before that. Its order may still arrive, so it is given up only if it can
// never commit.
func (c *Controller) undoable(s *shard, voters []base.NodeID) bool {
	return len(newcomers(s, voters)) > 0 || c.layout.beyondRepair(voters)
}

// newcomers returns those of voters that do not vote in s yet.
func newcomers(s *shard, voters []base.NodeID) []base.NodeID {
	present := nodesOf(s.Config.Voters)
	return slices.DeleteFunc(slices.Clone(voters), func(id base.NodeID) bool { return slices.Contains(present, id) })
}

// approach takes a move up to its joint configuration, or decides to undo it.
func (c *Controller) approach(op operation, r *run, s *shard, voters []base.NodeID) operation {
	added := newcomers(s, voters)
	answers := func(id base.NodeID) bool { return c.answers(s, id) }
	dead := slices.DeleteFunc(slices.Clone(added), answers)
	if !majority(voters, answers) {
		// A joint configuration with these voters would stop the shard.
		dead = slices.DeleteFunc(slices.Clone(voters), answers)
	}
	switch patience := c.timeouts(moveTimeouts); {
	case len(dead) > 0 && c.undoable(s, voters) && c.ticks-r.reachable >= patience:
		return op.undone(fmt.Sprintf("%s did not answer for %v", c.nameList(dead), c.duration(patience)))
	case len(dead) > 0:
		r.waiting(r.done, "waiting for %s to answer", c.nameList(dead))
		return op
	case len(added) == 0:
		r.waiting(moveSwitching, "handing the vote to %s", c.nameList(voters))
	case sameNodes(added, s.Config.Learners):
		r.waiting(moveCatchingUp, "copying the shard to %s", c.nameList(added))
	default:
		r.waiting(moveAdding, "adding a replica on %s", c.nameList(added))
	}
	r.reachable = c.ticks
	c.orderVoters(s, op.id(), wishVoters, voters)
	return op
}

// sameNodes reports whether members are on exactly these nodes, none of which is repeated.
func sameNodes(nodes []base.NodeID, members []base.Member) bool {
	return len(nodes) == len(members) &&
		!slices.ContainsFunc(members, func(m base.Member) bool { return !slices.Contains(nodes, m.Node) })
}
