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
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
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
	steerUntil map[base.GroupID]observe.Tick
}

func newCreator(r *run) creator { return creator{run: r, steerUntil: map[base.GroupID]observe.Tick{}} }

// CreateSpace starts an operation that makes a space.
func (c *Controller) CreateSpace(req *sharddpb.CreateSpaceRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), waits: c.view.WhileClosing(req.GetName()), reply: reply,
		plan: planWith(planCreate, req),
	})
}

func planCreate(e *env, d *layout.Draft, req *sharddpb.CreateSpaceRequest) (layout.Operation, *refusal.Error) {
	if refused := checkSpaceName(req.GetName()); refused != nil {
		return layout.Operation{}, refused
	}
	bounds, refused := boundaries(req)
	if refused != nil {
		return layout.Operation{}, refused
	}
	if taken := e.Layout.Named[req.GetName()]; taken != nil && taken.Hidden() {
		return layout.Operation{}, e.Layout.WhyHidden(refusal.Conflict, taken)
	} else if taken != nil {
		return layout.Operation{}, refusal.New(refusal.Conflict, "space %q already exists; choose another name, "+
			"or drop it first", req.GetName())
	}
	if refused := e.Term.Closures.CheckReleased(req.GetName()); refused != nil {
		return layout.Operation{}, refused
	}
	machine := cmp.Or(req.GetMachine(), defaultMachine)
	replicas := cmp.Or(int(req.GetReplicas()), min(defaultReplicas, e.Layout.InService()))
	nodes := e.NewPlacement(machine)
	if refused := cmp.Or(e.CheckNodes(machine, replicas, nodes.Size()), d.CheckRoom()); refused != nil {
		return layout.Operation{}, refused
	}
	version, refused := e.Layout.FirstVersion(machine, base.FirstVersion)
	if refused != nil {
		return layout.Operation{}, refused
	}

	row := &pb.SpaceRow{
		Space:          &sharddpb.Space{Name: req.GetName(), Machine: machine, Hashed: req.GetHash() > 0, Fsm: e.Layout.IsFSM(machine)},
		Replicas:       uint32(replicas),
		WantedReplicas: cmp.Or(req.GetReplicas(), defaultReplicas),
		FirstVersion:   uint32(version),
	}
	if refused := checkKeep(e.Layout, row, req.GetKeepChangesMs()); refused != nil {
		return layout.Operation{}, refused
	}
	in := layOut(e.View, d, row, req.GetKeepChangesMs(), bounds, e.IntendedHoldings())
	shards := len(bounds) + 1
	plan := fmt.Sprintf("create space %q of machine %q, with %s of %s",
		in.Name, machine, words.Count(shards, "shard"), words.Count(replicas, "replica"))
	return layout.NewOperation(layout.KindCreate, in, 0, shards, plan+describeKeeping(row)), nil
}

// layOut records a new space, giving row its ID and time, and places its shards. It adds them to held.
func layOut(
	v *observe.View, d *layout.Draft, row *pb.SpaceRow, keepMs uint64, bounds []*sharddpb.Boundary, held map[base.NodeID]observe.Holding,
) base.Space {
	row.Space.Id, row.Created = uint64(d.NewSpaceID()), int64(d.Now)
	row.Keeping = nextKeeping(v, d, row, keepMs)
	row.FirstKeeping = row.GetKeeping()
	row.FirstFormat = v.Layout.ClusterVersion().Field()
	d.Put(layout.SpaceRow(row))
	in := wire.SpaceOf(row.GetSpace())
	d.PutInForce(in.Machine, base.Version(row.GetFirstVersion()))
	nodes := v.NewPlacement(in.Machine)
	nodes.StartFrom(held)
	var start *sharddpb.Boundary
	for _, end := range append(slices.Clip(bounds), nil) {
		d.Put(layout.ShardRow(base.Descriptor{
			Group:  d.NewShardID(),
			Space:  in,
			Span:   base.Span{Start: base.Position(start.GetPosition()), End: base.Position(end.GetPosition())},
			Epoch:  layout.FirstEpoch,
			Config: layout.FirstConfig(nodes.Next(int(row.GetReplicas()))),
		}, layout.Marks{FixedStart: start.GetFixed()}))
		start = end
	}
	nodes.AddPlaced(held)
	return in
}

func (r *createDriver) advance(d *layout.Draft, op layout.Operation) layout.Operation {
	in := r.Layout.Spaces[op.SpaceID()]
	// The shards that were ready are dropped from the list, so a pass over all of them both starts
	// the work and confirms its end.
	if len(r.unready) == 0 {
		for s := range in.From("") {
			r.unready = append(r.unready, s.Group)
		}
		slices.Reverse(r.unready)
	}
	whole := len(r.unready) == in.ShardCount()
	var lost string
	r.visitUnready(func(group base.GroupID) bool {
		s := r.Layout.Shards[group]
		lost = cmp.Or(lost, r.Lost(s))
		return lost == "" && r.bootstrap(op, s)
	})
	if lost != "" {
		return op.Failed(lost + "; drop the space and create it again")
	}
	if len(r.unready) > 0 {
		r.waiting(in.ShardCount()-len(r.unready), "waiting for %s to have a leader", words.Count(len(r.unready), "shard"))
		return op
	}
	if whole {
		return op.Done()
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
func (r *creator) bootstrap(op layout.Operation, s *layout.Shard) bool {
	leader, planned := r.LeaderOf(s), s.Config.Voters[0].Node
	if leader == 0 {
		// No other operation can change the shard's row while this one runs, so every copy of the
		// order is the same.
		create := &pb.Create{
			Shard: wire.DescriptorProto(s.Descriptor), Time: int64(s.Owner.Created), Closed: s.Owner.Hidden(),
			Version: s.Owner.Row.GetFirstVersion(), Format: s.Owner.Row.GetFirstFormat(), Keeping: s.Owner.Row.GetFirstKeeping(),
		}
		r.orders.repeat(s, op.ID(), orderCreate, &pb.Order{Wish: &pb.Order_Create{Create: create}})
		return false
	}
	if leader == planned || !r.Usable(planned) {
		return true
	}
	r.steerUntil[s.Group] = cmp.Or(r.steerUntil[s.Group], r.Ticks+r.Timeouts(steerTimeouts))
	if r.Ticks >= r.steerUntil[s.Group] {
		return true
	}
	if !r.Behind(s, planned) {
		r.orders.transfer(s, op.ID(), planned)
	}
	return false
}
