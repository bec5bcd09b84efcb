package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxWaitingRequests bounds the requests that queue behind a write.
	maxWaitingRequests = 1024
	// maxRequestIDBytes bounds a request's ID, which is stored with its operation.
	maxRequestIDBytes = 64
	// electionGrace is how many election timeouts a shard may go without a leader before a request
	// for it is refused for good: enough to notice a death, split a vote and elect.
	electionGrace = 5
)

// Reply takes the answer to a request for a change. It is called once, with one of the two set.
type Reply func(*sharddpb.Operation, *refusal.Error)

// request is a change that waits for its turn to be decided.
type request struct {
	id []byte
	// shard is the one shard that it touches, or zero if it may touch more.
	shard  base.GroupID
	dryRun bool
	// plan checks the request and returns its operation. It adds any other rows to the draft, but
	// only if it does not refuse. An operation that already has an ID is not started again.
	plan  func(*draft) (operation, *refusal.Error)
	reply Reply
}

func (c *Controller) enqueue(r request) {
	switch {
	case !c.Serving():
		r.reply(nil, c.notLeader())
	case len(r.id) > maxRequestIDBytes:
		r.reply(nil, refusal.New(refusal.Invalid, "the request ID has %d bytes, and the limit is %d", len(r.id), maxRequestIDBytes))
	case len(c.lead.requests) >= maxWaitingRequests:
		r.reply(nil, refusal.New(refusal.Busy, "%d requests are waiting for the controller; try again shortly", maxWaitingRequests))
	default:
		c.lead.requests, c.dirty = append(c.lead.requests, r), true
	}
}

func (c *Controller) notLeader() *refusal.Error {
	refused := refusal.New(refusal.NotLeader, "node %q does not lead the controller", c.opts.Self.GetName())
	if leader, _ := c.Leader(); leader != c.self {
		refused.Leader = uint64(leader)
	}
	return refused
}

// takeRequests decides requests in order, for as long as they are independent of each other.
func (c *Controller) takeRequests(d *draft) {
	lead := c.lead
	var touched []base.GroupID
	for len(lead.requests) > 0 && !d.full() {
		r := lead.requests[0]
		if !d.empty() && (r.shard == 0 || touched[0] == 0 || slices.Contains(touched, r.shard)) {
			return
		}
		lead.requests[0], lead.requests = request{}, lead.requests[1:]
		if c.takeRequest(d, r) {
			touched = append(touched, r.shard)
		}
	}
}

// takeRequest answers a request, or adds it to the draft and returns true.
func (c *Controller) takeRequest(d *draft, r request) bool {
	table := &c.layout.operations
	if earlier := table.byRequest[string(r.id)]; earlier.exists() {
		r.reply(c.operationStatus(earlier), nil)
		return false
	}
	if r.shard != 0 {
		if refused := c.checkRoom(d); refused != nil {
			r.reply(nil, refused)
			return false
		}
	}
	if r.dryRun {
		d = c.newDraft()
		d.trial = true
	}
	rows := len(d.rows)
	op, refused := r.plan(d)
	switch {
	case refused != nil:
		r.reply(nil, refused)
		return false
	case r.dryRun:
		r.reply(op.preview(), nil)
		return false
	case op.id() == 0:
		op.RequestId, op.Status.Reason = r.id, "at an operator's request"
		d.start(op)
	case len(d.rows) == rows:
		r.reply(c.operationStatus(op), nil)
		return false
	}
	d.answers = append(d.answers, answer{r.reply, op})
	return true
}

// preview returns what a dry run shows of an operation.
func (op operation) preview() *sharddpb.Operation {
	status := op.GetStatus()
	shown := &sharddpb.Operation{Kind: op.kind(), Space: status.GetSpace(), Shard: status.GetShard(), Plan: status.GetPlan(), Steps: status.GetSteps()}
	if op.kind() == kindMerge {
		shown.Right = status.GetRight()
	}
	return shown
}

func (c *Controller) checkRoom(d *draft) *refusal.Error {
	if c.layout.operations.countRunning(byOperator)+len(d.answers) < maxRunning {
		return nil
	}
	return refusal.New(refusal.Busy, "%d operations are running, which is the limit; wait for some to end", maxRunning)
}

func (c *Controller) findShard(group base.GroupID) (*shard, *refusal.Error) {
	s := c.layout.shards[group]
	switch {
	case s == nil && group == base.ControllerGroup:
		return nil, refusal.New(refusal.Unavailable, "the controller is still starting; try again shortly")
	case s == nil:
		return nil, refusal.New(refusal.NotFound, "there is no shard %d; \"shardctl shards\" lists them", group)
	case s.space.gone:
		return nil, refusal.New(refusal.NotFound, "shard %d was dropped with space %q", group, s.Space.Name)
	case s.merged:
		return nil, refusal.New(refusal.NotFound, "shard %d was merged into its left neighbour; \"shardctl shards %s\" lists those that remain", group, s.Space.Name)
	}
	return s, nil
}

// idleShard returns a shard that no operation holds. If an automatic one does, it is asked to give
// way, and the refusal is one that the caller retries.
func (c *Controller) idleShard(d *draft, group base.GroupID) (*shard, *refusal.Error) {
	s, refused := c.findShard(group)
	if refused != nil {
		return nil, refused
	}
	switch op := c.layout.operations.holding(group, s.Space.ID); {
	case op.GetAutomatic():
		if !d.trial {
			c.claim(s)
		}
		return nil, refusal.New(refusal.Busy, "the balancer is working on shard %d, in operation %d (%s); try again shortly",
			group, op.id(), op.GetStatus().GetPlan())
	case op.exists():
		return nil, refusal.New(refusal.Conflict, "shard %d is busy with operation %d (%s); wait for it with \"shardctl ops wait %d\"",
			group, op.id(), op.GetStatus().GetPlan(), op.id())
	}
	return s, nil
}

// checkLeader refuses an operation on a shard that has no live leader. While one may be about to
// report, the refusal is one that the caller retries.
func (c *Controller) checkLeader(s *shard) *refusal.Error {
	if c.leaderOf(s) != 0 {
		return nil
	}
	voters := nodesOf(s.Config.Voters)
	if !c.fresh() && !majority(voters, c.host.Live) {
		return refusal.New(refusal.Conflict, "shard %d has no leader, and cannot elect one without %s; bring a majority of its nodes back first",
			s.Group, c.nameList(slices.DeleteFunc(voters, c.host.Live)))
	}
	if c.ticks-c.leaderlessSince(s) < c.timeouts(electionGrace) {
		return refusal.New(refusal.Unavailable, "shard %d has no leader yet; try again shortly", s.Group)
	}
	return refusal.New(refusal.Conflict, "shard %d has no leader; \"shardctl replicas %d\" shows the state of its replicas", s.Group, s.Group)
}

func (c *Controller) findNode(name string) (*sharddpb.Node, *refusal.Error) {
	if node := c.layout.member(name); node != nil {
		return node, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no node %s; \"shardctl nodes\" lists them", quote(name))
}

// checkTarget refuses a node that cannot take a replica of s, or its leadership.
func (c *Controller) checkTarget(s *shard, node *sharddpb.Node) *refusal.Error {
	id := base.NodeID(node.GetId())
	switch {
	case built(node, s.Space.Machine) == 0:
		return refusal.New(refusal.Conflict, "node %q lacks machine %q, which space %q needs; run a build that has it there, or choose another node",
			node.GetName(), s.Space.Machine, s.Space.Name)
	case !c.layout.runs(node, s.Space.Machine):
		return refusal.New(refusal.Conflict, "node %q has version %d of machine %q, and space %q needs version %d; run a newer build there, or choose another node",
			node.GetName(), built(node, s.Space.Machine), s.Space.Machine, s.Space.Name, c.layout.inForce(s.Space.Machine))
	case !c.host.Live(id) && c.fresh():
		return refusal.New(refusal.Unavailable, "the controller has not heard from node %q yet; try again shortly", node.GetName())
	case !c.host.Live(id):
		return refusal.New(refusal.Conflict, "node %q is dead or unreachable; start it, or choose a live node", node.GetName())
	case c.host.Leaving(id):
		return refusal.New(refusal.Conflict, "node %q is shutting down; choose a live node", node.GetName())
	case !s.heldBy(id):
		return c.checkIntake(node)
	}
	return nil
}

// checkIntake refuses a node that is to be given no more replicas.
func (c *Controller) checkIntake(node *sharddpb.Node) *refusal.Error {
	switch id := base.NodeID(node.GetId()); {
	case c.layout.drain(id) == pb.NodeRow_DRAIN_ALL:
		return refusal.New(refusal.Conflict, "node %q is draining or drained, and takes no replicas; undrain it, or choose another node", node.GetName())
	case c.peers.disks[id].full:
		return refusal.New(refusal.Conflict, "the disk of node %q is full; free some space there, or choose another node", node.GetName())
	}
	return nil
}

func (c *Controller) findSpace(name string) (*space, *refusal.Error) {
	if s := c.layout.named[name]; s != nil && s.hidden() {
		return nil, c.layout.whyHidden(refusal.NotFound, s)
	} else if s != nil {
		return s, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no space %s; \"shardctl space list\" lists them", quote(name))
}

func checkKey(what string, key []byte) *refusal.Error {
	if len(key) <= base.MaxKeyBytes {
		return nil
	}
	return refusal.New(refusal.Invalid, "%s has %d bytes, and the limit for a key is %d", what, len(key), base.MaxKeyBytes)
}
