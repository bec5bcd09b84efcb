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

	// createWindow bounds the shards of a space that are being made at once, so that a large space
	// does not crowd out the nodes' other work.
	createWindow = 256
	// steerTimeouts is how many election timeouts a new shard gets to reach its planned leader.
	steerTimeouts = 2
)

var createRules = kindRules{
	drive:     func(r *run) driver { return &createDriver{newCreator(r)} },
	committed: alwaysCommitted,
	tooLate:   "some of its shards may exist already; drop the space instead",
}

// createDriver makes a space's shards, and waits until each has a leader.
type createDriver struct{ creator }

// creator makes new shards, a window at a time, for a create or a restore.
type creator struct {
	*run
	// unready are the shards that were not ready when they were last seen. The next to visit is the last.
	unready []base.GroupID
	// steerUntil is when each shard stops trying for its planned leader.
	steerUntil map[base.GroupID]tick
}

func newCreator(r *run) creator { return creator{run: r, steerUntil: map[base.GroupID]tick{}} }

// CreateSpace starts an operation that makes a space.
func (c *Controller) CreateSpace(req *sharddpb.CreateSpaceRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), waits: c.view.whileClosing(req.GetName()), reply: reply,
		plan: planWith(planCreate, req),
	})
}

func planCreate(e *env, d *draft, req *sharddpb.CreateSpaceRequest) (operation, *refusal.Error) {
	if refused := checkSpaceName(req.GetName()); refused != nil {
		return operation{}, refused
	}
	bounds, refused := boundaries(req)
	if refused != nil {
		return operation{}, refused
	}
	if taken := e.layout.named[req.GetName()]; taken != nil && taken.hidden() {
		return operation{}, e.layout.whyHidden(refusal.Conflict, taken)
	} else if taken != nil {
		return operation{}, refusal.New(refusal.Conflict, "space %q already exists; choose another name, or drop it first", req.GetName())
	}
	if refused := e.term.closures.checkReleased(req.GetName()); refused != nil {
		return operation{}, refused
	}
	machine := cmp.Or(req.GetMachine(), defaultMachine)
	replicas := cmp.Or(int(req.GetReplicas()), min(defaultReplicas, e.layout.inService()))
	nodes := e.newPlacement(machine)
	if refused := cmp.Or(e.checkNodes(machine, replicas, nodes.size()), d.checkRoom()); refused != nil {
		return operation{}, refused
	}
	version, refused := e.layout.firstVersion(machine, base.FirstVersion)
	if refused != nil {
		return operation{}, refused
	}

	row := &pb.SpaceRow{Space: &sharddpb.Space{Name: req.GetName(), Machine: machine, Hashed: req.GetHash() > 0}, Replicas: uint32(replicas), FirstVersion: uint32(version)}
	row.Space.Fsm = e.layout.isFSM(machine)
	row.WantedReplicas = cmp.Or(req.GetReplicas(), defaultReplicas)
	in := layOut(e.view, d, row, bounds, e.intendedHoldings())
	shards := len(bounds) + 1
	plan := fmt.Sprintf("create space %q of machine %q, with %s of %s", in.Name, machine, count(shards, "shard"), count(replicas, "replica"))
	return newOperation(kindCreate, in, 0, shards, plan), nil
}

// layOut records a new space, giving row its ID and time, and places its shards. It adds them to held.
func layOut(v *view, d *draft, row *pb.SpaceRow, bounds []*sharddpb.Boundary, held map[base.NodeID]holding) base.Space {
	row.Space.Id, row.Created = uint64(d.newSpaceID()), int64(d.now)
	row.FirstFormat = v.layout.clusterVersion().Field()
	d.put(spaceRow(row))
	in := wire.SpaceOf(row.GetSpace())
	d.putInForce(in.Machine, base.Version(row.GetFirstVersion()))
	nodes := v.newPlacement(in.Machine)
	nodes.startFrom(held)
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
	nodes.addPlaced(held)
	return in
}

func (r *createDriver) advance(d *draft, op operation) operation {
	in := r.layout.spaces[op.space()]
	// The shards that were ready are dropped from the list, so a pass over all of them both starts
	// the work and confirms its end.
	if len(r.unready) == 0 {
		for s := range in.from("") {
			r.unready = append(r.unready, s.Group)
		}
		slices.Reverse(r.unready)
	}
	whole := len(r.unready) == in.shardCount()
	var lost string
	r.visitUnready(func(group base.GroupID) bool {
		s := r.layout.shards[group]
		lost = cmp.Or(lost, r.lost(s))
		return lost == "" && r.bootstrap(op, s)
	})
	if lost != "" {
		return op.failed(lost + "; drop the space and create it again")
	}
	if len(r.unready) > 0 {
		r.waiting(in.shardCount()-len(r.unready), "waiting for %s to have a leader", count(len(r.unready), "shard"))
		return op
	}
	if whole {
		return op.done()
	}
	return r.advance(d, op)
}

// visitUnready drops from the list the shards that ready accepts, until a window of them has not been.
func (r *creator) visitUnready(ready func(base.GroupID) bool) {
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

// bootstrap takes a new shard towards having its planned leader, and reports whether it is ready.
func (r *creator) bootstrap(op operation, s *shard) bool {
	leader, planned := r.leaderOf(s), s.Config.Voters[0].Node
	if leader == 0 {
		// No other operation can change the shard's row while this one runs, so every copy of the
		// order is the same.
		create := &pb.Create{
			Shard: wire.DescriptorProto(s.Descriptor), Time: int64(s.space.created), Closed: s.space.hidden(),
			Version: s.space.row.GetFirstVersion(), Format: s.space.row.GetFirstFormat(),
		}
		r.orders.repeat(s, op.id(), orderCreate, &pb.Order{Wish: &pb.Order_Create{Create: create}})
		return false
	}
	if leader == planned || !r.usable(planned) {
		return true
	}
	if r.steerUntil[s.Group] == 0 {
		r.steerUntil[s.Group] = r.ticks + r.timeouts(steerTimeouts)
	}
	if r.ticks >= r.steerUntil[s.Group] {
		return true
	}
	if !r.behind(s, planned) {
		r.orders.transfer(s, op.id(), planned)
	}
	return false
}
