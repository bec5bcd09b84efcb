package shardctl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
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
	committed: func(l *layout.Layout, op layout.Operation) bool {
		s := l.Shards[op.Shard()]
		return s.Config.Joint() || !undoable(l, s, layout.ConvertIDs[base.NodeID](op.GetVoters()))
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
	reachable observe.Tick
	// giveUp is when the step that follows the move stops waiting. It is zero until that step begins.
	giveUp observe.Tick
}

// overdue starts the clock of the step that follows the move, if it is not running yet, and reports
// whether it has run for so many election timeouts.
func (r *mover) overdue(timeouts int) bool {
	r.giveUp = cmp.Or(r.giveUp, r.Ticks+r.Timeouts(timeouts))
	return r.Ticks >= r.giveUp
}

// Move starts an operation that changes a shard's voters, and pins the shard.
func (c *Controller) Move(req *sharddpb.MoveRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), dryRun: req.GetDryRun(), reply: reply,
		plan: planWith(planMove, req),
	})
}

func planMove(e *env, d *layout.Draft, req *sharddpb.MoveRequest) (layout.Operation, *refusal.Error) {
	s, refused := idleShard(e, d, base.GroupID(req.GetShard()))
	if refused != nil {
		return layout.Operation{}, refused
	}
	var voters []base.NodeID
	switch names, from, to := req.GetReplicas(), strings.TrimSpace(req.GetFrom()), strings.TrimSpace(req.GetTo()); {
	case len(names) > 0 && from == "" && to == "":
		voters, refused = namedVoters(e.View, s, names)
	case len(names) == 0 && from != "" && to != "":
		voters, refused = swappedVoters(e.View, s, from, to)
	default:
		refused = refusal.New(refusal.Invalid, "a move needs either --replicas, or both --from and --to")
	}
	if refused != nil {
		return layout.Operation{}, refused
	}
	fewer := reduction{layout.ShardText(s), len(s.Config.Voters), len(voters)}
	refused = cmp.Or(e.CheckLeader(s), checkVoters(e.View, s, voters), fewer.check(d, req.GetConfirm()))
	if refused != nil {
		return layout.Operation{}, refused
	}
	if !s.Pinned {
		d.Put(layout.ShardRow(s.Descriptor, layout.Marks{Pinned: true, FixedStart: s.FixedStart}))
	}
	op := fewer.warn(d, newMove(e.View, s, voters))
	if layout.SameNodes(voters, s.Config.Voters) && s.Config.Settled() {
		return op.Done(), nil
	}
	return op, nil
}

func newMove(v *observe.View, s *layout.Shard, voters []base.NodeID) layout.Operation {
	plan := fmt.Sprintf("move %s from %s to %s", layout.ShardText(s), v.NameList(layout.NodesOf(s.Config.Voters)),
		v.NameList(voters))
	if layout.SameNodes(voters, s.Config.Voters) {
		plan = fmt.Sprintf("keep %s on %s", layout.ShardText(s), v.NameList(voters))
	}
	op := layout.NewOperation(layout.KindMove, s.Space, s.Group, moveSteps, plan)
	op.Voters = layout.ConvertIDs[uint64](voters)
	return op
}

func namedVoters(v *observe.View, s *layout.Shard, names []string) ([]base.NodeID, *refusal.Error) {
	if len(names) > base.MaxReplicas {
		return nil, refusal.New(refusal.Invalid, "a shard has at most %d replicas, not %d", base.MaxReplicas, len(names))
	}
	var voters []base.NodeID
	for _, name := range names {
		node, refused := v.Layout.FindNode(strings.TrimSpace(name))
		if refused != nil {
			return nil, refused
		}
		if slices.Contains(voters, layout.IDOf(node)) {
			return nil, refusal.New(refusal.Invalid, "node %q is repeated; a node holds at most one replica of a shard",
				node.GetName())
		}
		voters = append(voters, layout.IDOf(node))
	}
	if layout.SameNodes(voters, s.Config.Voters) {
		return voters, nil
	}
	for _, id := range voters {
		if refused := v.CheckTarget(s, v.Layout.Nodes[id].GetNode()); refused != nil {
			return nil, refused
		}
	}
	return voters, nil
}

func swappedVoters(v *observe.View, s *layout.Shard, from, to string) ([]base.NodeID, *refusal.Error) {
	voters := layout.NodesOf(s.Config.Voters)
	// A retired node is found by its former name, so that its replica can be replaced.
	leaving := slices.IndexFunc(voters, func(id base.NodeID) bool {
		return v.Layout.Retired(id) && (v.Layout.Nodes[id].GetNode().GetName() == from || v.NodeName(id) == from)
	})
	if leaving < 0 {
		node, refused := v.Layout.FindNode(from)
		if refused != nil {
			return nil, refused
		}
		leaving = slices.Index(voters, layout.IDOf(node))
		if leaving < 0 {
			return nil, refusal.New(refusal.Conflict, "node %q holds no replica of shard %d, which is on %s",
				from, s.Group, v.NameList(voters))
		}
	}
	node, refused := v.Layout.FindNode(to)
	if refused != nil {
		return nil, refused
	}
	switch i := slices.Index(voters, layout.IDOf(node)); {
	case i == leaving:
		return voters, nil
	case i >= 0:
		return nil, refusal.New(refusal.Conflict, "node %q already holds a replica of shard %d, which is on %s; "+
			"choose another node", to, s.Group, v.NameList(voters))
	}
	voters[leaving] = layout.IDOf(node)
	return voters, v.CheckTarget(s, node)
}

func checkVoters(v *observe.View, s *layout.Shard, voters []base.NodeID) *refusal.Error {
	if wanted := v.Layout.VotersWanted(); s.Group == base.ControllerGroup && len(voters) < wanted {
		return refusal.New(refusal.Conflict, "with %s the controller keeps at least %s, so name that many",
			words.Count(v.Layout.InService(), "node"), words.Count(wanted, "voter"))
	}
	if !layout.Majority(voters, v.Live) {
		return refusal.New(refusal.Conflict, "too few of %s are live for shard %d to have a majority there; "+
			"replace its dead replicas first", v.NameList(voters), s.Group)
	}
	return nil
}

func (r *moveDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	s, heir := r.Layout.Shards[op.Shard()], base.NodeID(op.GetLeader())
	if next, there := r.moveShard(op, s); !there {
		return next
	}
	// A leader that leaves hands over to any voter, which may not be the one that was planned.
	if heir == 0 || r.LeaderOf(s) == heir || !r.Usable(heir) || r.overdue(steerTimeouts) {
		return op.Done()
	}
	r.waiting(moveElecting, "waiting for %s to take over", r.NodeName(heir))
	if !r.Behind(s, heir) {
		r.orders.transfer(s, op.ID(), heir)
	}
	return op
}

// moveShard takes s towards the operation's voters, or back if that is being undone. It returns the
// row that is to replace op, or op itself, and whether s has settled there with a leader.
func (r *mover) moveShard(op layout.Operation, s *layout.Shard) (layout.Operation, bool) {
	if reason := r.Lost(s); reason != "" {
		return op.Failed(reason), false
	}
	voters := layout.ConvertIDs[base.NodeID](op.GetVoters())
	arrived := layout.SameNodes(voters, s.Config.Voters)
	switch {
	case s.Config.Joint():
		r.waiting(moveSwitching, "handing the vote to %s", r.NameList(voters))
	case arrived && s.Config.Settled() && r.LeaderOf(s) != 0:
		return op, true
	case arrived && s.Config.Settled():
		r.waiting(moveElecting, "waiting for shard %d to have a leader", s.Group)
	case arrived:
		r.waiting(moveSwitching, "removing %s", r.NameList(layout.NodesOf(s.Config.Learners)))
		r.orders.dropLearners(s, op.ID())
	case op.GetUndoing() == "" || !undoable(r.Layout, s, voters):
		return r.changeVoters(op, s, voters), false
	case s.Config.Settled():
		// An order still on its way can add learners, but none can make them voters: that takes
		// an order for the configuration that has them.
		return op.Failed(fmt.Sprintf("%s, so shard %d stays on %s",
			op.GetUndoing(), s.Group, r.NameList(layout.NodesOf(s.Config.Voters)))), false
	default:
		r.waiting(moveAdding, "undoing the move, because %s", op.GetUndoing())
		r.orders.dropLearners(s, op.ID())
	}
	return op, false
}

// undoable reports whether a move that is short of its joint configuration can be given up. One that
// adds nobody has no step before that. Its order may still arrive, so it is given up only if it can
// never commit.
func undoable(l *layout.Layout, s *layout.Shard, voters []base.NodeID) bool {
	return len(newcomers(s, voters)) > 0 || l.BeyondRepair(voters)
}

// newcomers returns those of voters that do not vote in s yet.
func newcomers(s *layout.Shard, voters []base.NodeID) []base.NodeID {
	present := layout.NodesOf(s.Config.Voters)
	return slices.DeleteFunc(slices.Clone(voters), func(id base.NodeID) bool { return slices.Contains(present, id) })
}

// changeVoters takes a move up to its joint configuration, or decides to undo it.
func (r *mover) changeVoters(op layout.Operation, s *layout.Shard, voters []base.NodeID) layout.Operation {
	added := newcomers(s, voters)
	answers := func(id base.NodeID) bool { return r.Answers(s, id) }
	dead := slices.DeleteFunc(slices.Clone(added), answers)
	if !layout.Majority(voters, answers) {
		// A joint configuration with these voters would stop the shard.
		dead = slices.DeleteFunc(slices.Clone(voters), answers)
	}
	switch patience := r.Timeouts(moveTimeouts); {
	case len(dead) > 0 && undoable(r.Layout, s, voters) && r.Ticks-r.reachable >= patience:
		return op.Undone(fmt.Sprintf("%s did not answer for %v", r.NameList(dead), r.Duration(patience)))
	case len(dead) > 0:
		r.waiting(r.done, "waiting for %s to answer", r.NameList(dead))
		return op
	case len(added) == 0:
		r.waiting(moveSwitching, "handing the vote to %s", r.NameList(voters))
	case layout.SameNodes(added, s.Config.Learners):
		r.waiting(moveCatchingUp, "copying the shard to %s", r.NameList(added))
	default:
		r.waiting(moveAdding, "adding a replica on %s", r.NameList(added))
	}
	r.reachable = r.Ticks
	r.orders.reconfigure(s, op.ID(), orderVoters, voters)
	return op
}
