package shardctl

import (
	"cmp"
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

var moveRules = kindRules{
	drive: func(r *run) driver { return &moveDriver{mover{run: r, reachable: r.began}} },
	committed: func(l *layout, op operation) bool {
		s := l.shards[op.shard()]
		return s.Config.Joint() || !undoable(l, s, convertIDs[base.NodeID](op.GetVoters()))
	},
	tooLate: "the vote is already being handed over; wait for it, and move the shard back",
	undoes:  true,
}

// moveDriver moves a shard, and then gives it the leader that was planned.
type moveDriver struct{ mover }

// mover changes a shard's voters, for a move or a merge.
type mover struct {
	*run
	// reachable is when all the nodes that the move needs last answered.
	reachable tick
	// giveUp is when the step that follows the move stops waiting. It is zero until that step begins.
	giveUp tick
}

// overdue starts the clock of the step that follows the move, if it is not running yet, and reports
// whether it has run for so many election timeouts.
func (r *mover) overdue(timeouts int) bool {
	r.giveUp = cmp.Or(r.giveUp, r.ticks+r.timeouts(timeouts))
	return r.ticks >= r.giveUp
}

// Move starts an operation that changes a shard's voters, and pins the shard.
func (c *Controller) Move(req *sharddpb.MoveRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), dryRun: req.GetDryRun(), reply: reply,
		plan: planWith(planMove, req),
	})
}

func planMove(e *env, d *draft, req *sharddpb.MoveRequest) (operation, *refusal.Error) {
	s, refused := idleShard(e, d, base.GroupID(req.GetShard()))
	if refused != nil {
		return operation{}, refused
	}
	var voters []base.NodeID
	switch names, from, to := req.GetReplicas(), strings.TrimSpace(req.GetFrom()), strings.TrimSpace(req.GetTo()); {
	case len(names) > 0 && from == "" && to == "":
		voters, refused = namedVoters(e.view, s, names)
	case len(names) == 0 && from != "" && to != "":
		voters, refused = swappedVoters(e.view, s, from, to)
	default:
		refused = refusal.New(refusal.Invalid, "a move needs either --replicas, or both --from and --to")
	}
	if refused != nil {
		return operation{}, refused
	}
	fewer := reduction{shardText(s), len(s.Config.Voters), len(voters)}
	if refused := cmp.Or(e.checkLeader(s), checkVoters(e.view, s, voters), fewer.check(d, req.GetConfirm())); refused != nil {
		return operation{}, refused
	}
	if !s.pinned {
		d.put(shardRow(s.Descriptor, marks{pinned: true, fixedStart: s.fixedStart}))
	}
	op := fewer.warn(d, newMove(e.view, s, voters))
	if sameNodes(voters, s.Config.Voters) && s.Config.Settled() {
		return op.done(), nil
	}
	return op, nil
}

func newMove(v *view, s *shard, voters []base.NodeID) operation {
	plan := fmt.Sprintf("move %s from %s to %s", shardText(s), v.nameList(nodesOf(s.Config.Voters)), v.nameList(voters))
	if sameNodes(voters, s.Config.Voters) {
		plan = fmt.Sprintf("keep %s on %s", shardText(s), v.nameList(voters))
	}
	op := newOperation(kindMove, s.Space, s.Group, moveSteps, plan)
	op.Voters = convertIDs[uint64](voters)
	return op
}

func namedVoters(v *view, s *shard, names []string) ([]base.NodeID, *refusal.Error) {
	if len(names) > base.MaxReplicas {
		return nil, refusal.New(refusal.Invalid, "a shard has at most %d replicas, not %d", base.MaxReplicas, len(names))
	}
	var voters []base.NodeID
	for _, name := range names {
		node, refused := v.layout.findNode(strings.TrimSpace(name))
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
		if refused := v.checkTarget(s, v.layout.nodes[id].GetNode()); refused != nil {
			return nil, refused
		}
	}
	return voters, nil
}

func swappedVoters(v *view, s *shard, from, to string) ([]base.NodeID, *refusal.Error) {
	voters := nodesOf(s.Config.Voters)
	// A retired node is found by its former name, so that its replica can be replaced.
	leaving := slices.IndexFunc(voters, func(id base.NodeID) bool {
		return v.layout.retired(id) && (v.layout.nodes[id].GetNode().GetName() == from || v.nodeName(id) == from)
	})
	if leaving < 0 {
		node, refused := v.layout.findNode(from)
		if refused != nil {
			return nil, refused
		}
		leaving = slices.Index(voters, idOf(node))
		if leaving < 0 {
			return nil, refusal.New(refusal.Conflict, "node %q holds no replica of shard %d, which is on %s", from, s.Group, v.nameList(voters))
		}
	}
	node, refused := v.layout.findNode(to)
	if refused != nil {
		return nil, refused
	}
	switch i := slices.Index(voters, idOf(node)); {
	case i == leaving:
		return voters, nil
	case i >= 0:
		return nil, refusal.New(refusal.Conflict, "node %q already holds a replica of shard %d, which is on %s; choose another node", to, s.Group, v.nameList(voters))
	}
	voters[leaving] = idOf(node)
	return voters, v.checkTarget(s, node)
}

func checkVoters(v *view, s *shard, voters []base.NodeID) *refusal.Error {
	if wanted := v.layout.votersWanted(); s.Group == base.ControllerGroup && len(voters) < wanted {
		return refusal.New(refusal.Conflict, "with %s the controller keeps at least %s, so name that many",
			count(v.layout.inService(), "node"), count(wanted, "voter"))
	}
	if !majority(voters, v.Live) {
		return refusal.New(refusal.Conflict, "too few of %s are live for shard %d to have a majority there; replace its dead replicas first", v.nameList(voters), s.Group)
	}
	return nil
}

func (r *moveDriver) advance(_ *draft, op operation) operation {
	s, heir := r.layout.shards[op.shard()], base.NodeID(op.GetLeader())
	if next, there := r.moveShard(op, s); !there {
		return next
	}
	// A leader that leaves hands over to any voter, which may not be the one that was planned.
	if heir == 0 || r.leaderOf(s) == heir || !r.usable(heir) || r.overdue(steerTimeouts) {
		return op.done()
	}
	r.waiting(moveElecting, "waiting for %s to take over", r.nodeName(heir))
	if !r.behind(s, heir) {
		r.orders.transfer(s, op.id(), heir)
	}
	return op
}

// moveShard takes s towards the operation's voters, or back if that is being undone. It returns the
// row that is to replace op, or op itself, and whether s has settled there with a leader.
func (r *mover) moveShard(op operation, s *shard) (operation, bool) {
	if reason := r.lost(s); reason != "" {
		return op.failed(reason), false
	}
	voters := convertIDs[base.NodeID](op.GetVoters())
	arrived := sameNodes(voters, s.Config.Voters)
	switch {
	case s.Config.Joint():
		r.waiting(moveSwitching, "handing the vote to %s", r.nameList(voters))
	case arrived && s.Config.Settled() && r.leaderOf(s) != 0:
		return op, true
	case arrived && s.Config.Settled():
		r.waiting(moveElecting, "waiting for shard %d to have a leader", s.Group)
	case arrived:
		r.waiting(moveSwitching, "removing %s", r.nameList(nodesOf(s.Config.Learners)))
		r.orders.dropLearners(s, op.id())
	case op.GetUndoing() == "" || !undoable(r.layout, s, voters):
		return r.changeVoters(op, s, voters), false
	case s.Config.Settled():
		// An order still on its way can add learners, but none can make them voters: that takes
		// an order for the configuration that has them.
		return op.failed(fmt.Sprintf("%s, so shard %d stays on %s", op.GetUndoing(), s.Group, r.nameList(nodesOf(s.Config.Voters)))), false
	default:
		r.waiting(moveAdding, "undoing the move, because %s", op.GetUndoing())
		r.orders.dropLearners(s, op.id())
	}
	return op, false
}

// undoable reports whether a move that is short of its joint configuration can be given up. One that
// adds nobody has no step before that. Its order may still arrive, so it is given up only if it can
// never commit.
func undoable(l *layout, s *shard, voters []base.NodeID) bool {
	return len(newcomers(s, voters)) > 0 || l.beyondRepair(voters)
}

// newcomers returns those of voters that do not vote in s yet.
func newcomers(s *shard, voters []base.NodeID) []base.NodeID {
	present := nodesOf(s.Config.Voters)
	return slices.DeleteFunc(slices.Clone(voters), func(id base.NodeID) bool { return slices.Contains(present, id) })
}

// changeVoters takes a move up to its joint configuration, or decides to undo it.
func (r *mover) changeVoters(op operation, s *shard, voters []base.NodeID) operation {
	added := newcomers(s, voters)
	answers := func(id base.NodeID) bool { return r.answers(s, id) }
	dead := slices.DeleteFunc(slices.Clone(added), answers)
	if !majority(voters, answers) {
		// A joint configuration with these voters would stop the shard.
		dead = slices.DeleteFunc(slices.Clone(voters), answers)
	}
	switch patience := r.timeouts(moveTimeouts); {
	case len(dead) > 0 && undoable(r.layout, s, voters) && r.ticks-r.reachable >= patience:
		return op.undone(fmt.Sprintf("%s did not answer for %v", r.nameList(dead), r.duration(patience)))
	case len(dead) > 0:
		r.waiting(r.done, "waiting for %s to answer", r.nameList(dead))
		return op
	case len(added) == 0:
		r.waiting(moveSwitching, "handing the vote to %s", r.nameList(voters))
	case sameNodes(added, s.Config.Learners):
		r.waiting(moveCatchingUp, "copying the shard to %s", r.nameList(added))
	default:
		r.waiting(moveAdding, "adding a replica on %s", r.nameList(added))
	}
	r.reachable = r.ticks
	r.orders.reconfigure(s, op.id(), orderVoters, voters)
	return op
}

// sameNodes reports whether members are on exactly these nodes, none of which is repeated.
func sameNodes(nodes []base.NodeID, members []base.Member) bool {
	return len(nodes) == len(members) &&
		!slices.ContainsFunc(members, func(m base.Member) bool { return !slices.Contains(nodes, m.Node) })
}
