package shardctl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	defaultMachine  = "kv"
	defaultReplicas = 3

	firstEpoch base.Epoch = 1

	// createWindow bounds the shards of a space that are being made at once, so that a large space
	// does not crowd out the nodes' other work.
	createWindow = 256
	// steerTimeouts is how many election timeouts a new shard gets to reach its planned leader.
	steerTimeouts = 2
)

// CreateSpace starts an operation that makes a space.
func (c *Controller) CreateSpace(req *sharddpb.CreateSpaceRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), waits: c.whileClosing(req.GetName()), reply: reply,
		plan: func(d *draft) (operation, *refusal.Error) { return c.planCreate(d, req) },
	})
}

func (c *Controller) planCreate(d *draft, req *sharddpb.CreateSpaceRequest) (operation, *refusal.Error) {
	if refused := checkSpaceName(req.GetName()); refused != nil {
		return operation{}, refused
	}
	bounds, refused := boundaries(req)
	if refused != nil {
		return operation{}, refused
	}
	if taken := c.layout.named[req.GetName()]; taken != nil && taken.hidden() {
		return operation{}, c.layout.whyHidden(refusal.Conflict, taken)
	} else if taken != nil {
		return operation{}, refusal.New(refusal.Conflict, "space %q already exists; choose another name, or drop it first", req.GetName())
	}
	if refused := c.checkReleased(req.GetName()); refused != nil {
		return operation{}, refused
	}
	machine := cmp.Or(req.GetMachine(), defaultMachine)
	replicas := cmp.Or(int(req.GetReplicas()), min(defaultReplicas, c.layout.inService()))
	nodes := c.newPlacement(machine)
	if refused := cmp.Or(c.checkNodes(machine, replicas, len(nodes.candidates)), c.checkRoom(d)); refused != nil {
		return operation{}, refused
	}
	version, refused := c.firstVersion(machine, base.FirstVersion)
	if refused != nil {
		return operation{}, refused
	}

	row := &pb.SpaceRow{Space: &sharddpb.Space{Name: req.GetName(), Machine: machine, Hashed: req.GetHash() > 0}, Replicas: uint32(replicas), FirstVersion: uint32(version)}
	row.Space.Fsm = c.layout.isFSM(machine)
	row.WantedReplicas = cmp.Or(req.GetReplicas(), defaultReplicas)
	in := c.layOut(d, row, bounds, c.intendedHoldings())
	shards := len(bounds) + 1
	plan := fmt.Sprintf("create space %q of machine %q, with %s of %s", in.Name, machine, count(shards, "shard"), count(replicas, "replica"))
	return newOperation(kindCreate, in, 0, shards, plan), nil
}

// layOut records a new space, giving row its ID and time, and places its shards. It adds them to held.
func (c *Controller) layOut(d *draft, row *pb.SpaceRow, bounds []*sharddpb.Boundary, held map[base.NodeID]holding) base.Space {
	row.Space.Id, row.Created = uint64(d.newSpaceID()), int64(d.now)
	row.FirstFormat = c.layout.clusterVersion().Field()
	d.put(spaceRow(row))
	in := wire.SpaceOf(row.GetSpace())
	d.putInForce(in.Machine, base.Version(row.GetFirstVersion()))
	nodes := c.newPlacement(in.Machine)
	nodes.count(held)
	var start *sharddpb.Boundary
	for _, end := range append(slices.Clip(bounds), nil) {
		d.put(shardRow(base.Descriptor{
			Group:  d.newShardID(),
			Space:  in,
			Span:   base.Span{Start: base.Position(start.GetPosition()), End: base.Position(end.GetPosition())},
			Epoch:  firstEpoch,
			Config: firstConfig(nodes.next(int(row.GetReplicas()))),
		}, marks{fixedStart: start.GetFixed()}))
		start = end
	}
	for _, n := range nodes.candidates {
		held[n.id] = holding{n.held.replicas + n.placed.replicas, n.held.leaders + n.placed.leaders}
	}
	return in
}

func (c *Controller) advanceCreate(op operation, r *run) operation {
	in := c.layout.spaces[op.space()]
	// The shards that were ready are dropped from the list, so a pass over all of them both starts
	// the work and confirms its end.
	if len(r.unready) == 0 {
		for s := range in.from("") {
			r.unready = append(r.unready, s.Group)
		}
		slices.Reverse(r.unready)
	}
	whole := len(r.unready) == in.shards.Len()
	var lost string
	r.visitUnready(func(group base.GroupID) bool {
		s := c.layout.shards[group]
		lost = cmp.Or(lost, c.lost(s))
		return lost == "" && c.raise(op, s)
	})
	if lost != "" {
		return op.failed(lost + "; drop the space and create it again")
	}
	if len(r.unready) > 0 {
		r.waiting(in.shards.Len()-len(r.unready), "waiting for %s to have a leader", count(len(r.unready), "shard"))
		return op
	}
	if whole {
		return op.done()
	}
	return c.advanceCreate(op, r)
}

// visitUnready drops from the list the shards that ready accepts, until a window of them has not been.
func (r *run) visitUnready(ready func(base.GroupID) bool) {
	var window []base.GroupID
	rest := r.unready
	for ; len(rest) > 0 && len(window) < createWindow; rest = rest[:len(rest)-1] {
		if group := rest[len(rest)-1]; !ready(group) {
			window = append(window, group)
		}
	}
	slices.Reverse(window)
	r.unready = append(rest, window...)
}

// raise takes a new shard towards having its planned leader, and reports whether it is ready.
func (c *Controller) raise(op operation, s *shard) bool {
	leader, planned := c.leaderOf(s), s.Config.Voters[0].Node
	if leader == 0 {
		// No other operation can change the shard's row while this one runs, so every copy of the
		// order is the same.
		if c.due(s, op.id(), wishCreate) {
			create := &pb.Create{Shard: wire.DescriptorProto(s.Descriptor), Time: int64(s.space.created), Closed: s.space.hidden(), Version: s.space.row.GetFirstVersion()}
			create.Format = s.space.row.GetFirstFormat()
			c.order(s, &pb.Order{Wish: &pb.Order_Create{Create: create}})
		}
		return false
	}
	if leader == planned || !c.usable(planned) {
		return true
	}
	t := c.track(s.Group)
	if t.steerUntil == 0 {
		t.steerUntil = c.ticks + c.timeouts(steerTimeouts)
	}
	if c.ticks >= t.steerUntil {
		return true
	}
	if !c.behind(s, planned) {
		c.orderTransfer(s, op.id(), planned)
	}
	return false
}
