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

func planTransfer(e *env, d *layout.Draft, req *sharddpb.TransferRequest) (layout.Operation, *refusal.Error) {
	s, refused := idleShard(e, d, base.GroupID(req.GetShard()))
	if refused != nil {
		return layout.Operation{}, refused
	}
	node, refused := e.Layout.FindNode(strings.TrimSpace(req.GetTo()))
	if refused != nil {
		return layout.Operation{}, refused
	}
	to, voters := layout.IDOf(node), layout.NodesOf(s.Config.Voters)
	if !slices.Contains(voters, to) {
		return layout.Operation{}, refusal.New(refusal.Conflict, "node %q holds no replica of shard %d, "+
			"which is on %s; move the shard there first",
			node.GetName(), s.Group, e.NameList(voters))
	}
	if refused := cmp.Or(e.CheckTarget(s, node), e.CheckLeader(s)); refused != nil {
		return layout.Operation{}, refused
	}
	op := newTransfer(e.View, s, to)
	if e.LeaderOf(s) == to {
		return op.Done(), nil
	}
	if e.Layout.Draining(to) {
		return layout.Operation{}, refusal.New(refusal.Conflict, "node %q is draining or drained, "+
			"and takes no leadership; undrain it, or choose another node", node.GetName())
	}
	if e.Peers.Condition(to).ClockOff {
		return layout.Operation{}, refusal.New(refusal.Conflict, "the clock of node %q is far from the other nodes'; "+
			"set it, or choose another node", node.GetName())
	}
	return op, nil
}

func newTransfer(v *observe.View, s *layout.Shard, to base.NodeID) layout.Operation {
	op := layout.NewOperation(layout.KindTransfer, s.Space, s.Group, 1,
		fmt.Sprintf("make %s the leader of %s", v.NodeName(to), layout.ShardText(s)))
	op.Leader = uint64(to)
	return op
}

func (r *transferDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	s, to := r.Layout.Shards[op.Shard()], base.NodeID(op.GetLeader())
	if r.LeaderOf(s) == to {
		return op.Done()
	}
	if patience := r.Timeouts(transferTimeouts); r.Ticks-r.began >= patience {
		return op.Failed(fmt.Sprintf("%s did not become the leader of shard %d within %v; "+
			"\"shardctl replicas %d\" shows whether it is behind",
			r.NodeName(to), s.Group, r.Duration(patience), s.Group))
	}
	r.waiting(0, "waiting for %s to take over", r.NodeName(to))
	if r.Usable(to) {
		r.orders.transfer(s, op.ID(), to)
	}
	return op
}
