package shardctl

import (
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

// Transfer starts an operation that gives a shard another leader.
func (c *Controller) Transfer(req *sharddpb.TransferRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), dryRun: req.GetDryRun(), reply: reply,
		plan: func(d *draft) (operation, *refusal.Error) { return c.planTransfer(d, req) },
	})
}

func (c *Controller) planTransfer(d *draft, req *sharddpb.TransferRequest) (operation, *refusal.Error) {
	s, refused := c.idleShard(d, base.GroupID(req.GetShard()))
	if refused != nil {
		return operation{}, refused
	}
	node, refused := c.findNode(strings.TrimSpace(req.GetTo()))
	if refused != nil {
		return operation{}, refused
	}
	to, voters := idOf(node), nodesOf(s.Config.Voters)
	if !slices.Contains(voters, to) {
		return operation{}, refusal.New(refusal.Conflict, "node %q holds no replica of shard %d, which is on %s; move the shard there first",
			node.GetName(), s.Group, c.nameList(voters))
	}
	if refused := c.checkTarget(s, node); refused != nil {
		return operation{}, refused
	}
	if refused := c.checkLeader(s); refused != nil {
		return operation{}, refused
	}
	op := c.newTransfer(s, to)
	if c.leaderOf(s) == to {
		return op.done(), nil
	}
	if c.layout.draining(to) {
		return operation{}, refusal.New(refusal.Conflict, "node %q is draining or drained, and takes no leadership; undrain it, or choose another node", node.GetName())
	}
	if c.peers.conditions[to].clockOff {
		return operation{}, refusal.New(refusal.Conflict, "the clock of node %q is far from the other nodes'; set it, or choose another node", node.GetName())
	}
	return op, nil
}

func (c *Controller) newTransfer(s *shard, to base.NodeID) operation {
	op := newOperation(kindTransfer, s.Space, s.Group, 1, fmt.Sprintf("make %s the leader of %s", c.NodeName(to), shardText(s)))
	op.Leader = uint64(to)
	return op
}

func (c *Controller) advanceTransfer(op operation, r *run) operation {
	s, to := c.layout.shards[op.shard()], base.NodeID(op.GetLeader())
	if c.leaderOf(s) == to {
		return op.done()
	}
	if patience := c.timeouts(transferTimeouts); c.ticks-r.began >= patience {
		return op.failed(fmt.Sprintf("%s did not become the leader of shard %d within %v; \"shardctl replicas %d\" shows whether it is behind",
			c.NodeName(to), s.Group, c.duration(patience), s.Group))
	}
	r.waiting(0, "waiting for %s to take over", c.NodeName(to))
	if c.usable(to) {
		c.orderTransfer(s, op.id(), to)
	}
	return op
}
