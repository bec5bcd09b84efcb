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

// transferTimeouts is how many election timeouts a transfer may take. Each attempt can hold up
// the shard's writes for one, so it does not try for long.
const transferTimeouts = 5

var transferRules = kindRules{drive: func(r *run) driver { return &transferDriver{r} }}

// transferDriver asks a shard's leader to hand over, until it has or time is up.
type transferDriver struct{ *run }

// Transfer starts an operation that gives a shard another leader.
func (c *Controller) Transfer(req *sharddpb.TransferRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), dryRun: req.GetDryRun(), reply: reply,
		plan: planWith(planTransfer, req),
	})
}

func planTransfer(e *env, d *draft, req *sharddpb.TransferRequest) (operation, *refusal.Error) {
	s, refused := idleShard(e, d, base.GroupID(req.GetShard()))
	if refused != nil {
		return operation{}, refused
	}
	node, refused := e.layout.findNode(strings.TrimSpace(req.GetTo()))
	if refused != nil {
		return operation{}, refused
	}
	to, voters := idOf(node), nodesOf(s.Config.Voters)
	if !slices.Contains(voters, to) {
		return operation{}, refusal.New(refusal.Conflict, "node %q holds no replica of shard %d, which is on %s; move the shard there first",
			node.GetName(), s.Group, e.nameList(voters))
	}
	if refused := cmp.Or(e.checkTarget(s, node), e.checkLeader(s)); refused != nil {
		return operation{}, refused
	}
	op := newTransfer(e.view, s, to)
	if e.leaderOf(s) == to {
		return op.done(), nil
	}
	if e.layout.draining(to) {
		return operation{}, refusal.New(refusal.Conflict, "node %q is draining or drained, and takes no leadership; undrain it, or choose another node", node.GetName())
	}
	if e.peers.condition(to).clockOff {
		return operation{}, refusal.New(refusal.Conflict, "the clock of node %q is far from the other nodes'; set it, or choose another node", node.GetName())
	}
	return op, nil
}

func newTransfer(v *view, s *shard, to base.NodeID) operation {
	op := newOperation(kindTransfer, s.Space, s.Group, 1, fmt.Sprintf("make %s the leader of %s", v.nodeName(to), shardText(s)))
	op.Leader = uint64(to)
	return op
}

func (r *transferDriver) advance(_ *draft, op operation) operation {
	s, to := r.layout.shards[op.shard()], base.NodeID(op.GetLeader())
	if r.leaderOf(s) == to {
		return op.done()
	}
	if patience := r.timeouts(transferTimeouts); r.ticks-r.began >= patience {
		return op.failed(fmt.Sprintf("%s did not become the leader of shard %d within %v; \"shardctl replicas %d\" shows whether it is behind",
			r.nodeName(to), s.Group, r.duration(patience), s.Group))
	}
	r.waiting(0, "waiting for %s to take over", r.nodeName(to))
	if r.usable(to) {
		r.orders.transfer(s, op.id(), to)
	}
	return op
}
