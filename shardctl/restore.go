package shardctl

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/planner"
)

// restoreSilence is how long a restore waits for data before its spaces are deleted.
const restoreSilence = 10 * time.Minute

// hidden reports whether the space is being restored, and is not whole yet. It holds its name, and
// users see nothing else of it.
func (s *space) hidden() bool { return s.row.GetHidden() }

// shownSpaces returns the spaces that users see, by name.
func (l *layout) shownSpaces() []*space { return slices.DeleteFunc(l.userSpaces(), (*space).hidden) }

func (l *layout) whyHidden(code refusal.Code, in *space) *refusal.Error {
	return refusal.New(code, "space %q is being restored, and is not whole yet; wait for that, or give it up with \"shardctl ops cancel %d\"", in.Name, l.restoring(in).id())
}

// restoring returns the operation that a hidden space belongs to.
func (l *layout) restoring(in *space) operation { return l.operations.holderOf(0, in.ID) }

// Restore starts an operation that makes hidden spaces, waits until their shards have been loaded,
// shows the spaces in one write, and opens the shards. Until that write it can be undone, and a later
// restore of any of the same names takes its place.
func (c *Controller) Restore(req *sharddpb.RestoreRequest, reply Reply) {
	var names []string
	for _, b := range req.GetBlueprints() {
		names = append(names, b.GetSpace().GetName())
	}
	c.enqueue(request{
		id: req.GetRequestId(), dryRun: req.GetDryRun(), waits: c.whileClosing(names...), reply: reply,
		plan: func(d *draft) (operation, *refusal.Error) { return c.planRestore(d, req) },
	})
}

func (c *Controller) planRestore(d *draft, req *sharddpb.RestoreRequest) (operation, *refusal.Error) {
	blueprints := req.GetBlueprints()
	shards, refused := checkBlueprints(blueprints)
	if refused := cmp.Or(refused, c.checkRoom(d)); refused != nil {
		return operation{}, refused
	}
	rows := make([]*pb.SpaceRow, len(blueprints))
	var replaced []operation
	for i, b := range blueprints {
		name := b.GetSpace().GetName()
		if taken := c.layout.named[name]; taken != nil && !taken.hidden() {
			return operation{}, refusal.New(refusal.Conflict, "space %q already exists; drop it first, or restore it under another name with --as", name)
		} else if taken != nil && !slices.Contains(replaced, c.layout.restoring(taken)) {
			replaced = append(replaced, c.layout.restoring(taken))
		}
		if refused := c.checkReleased(name); refused != nil {
			return operation{}, refused
		}
		rows[i], refused = c.restoredRow(b, int(req.GetReplicas()))
		if refused != nil {
			return operation{}, refusal.New(refused.GetCode(), "space %q: %v", name, refused)
		}
	}
	for _, earlier := range replaced {
		d.update(c.discard(d, earlier.undone("a later restore took its place")))
	}

	op := newOperation(kindRestore, base.Space{}, 0, shards, fmt.Sprintf("restore %s, with %s", count(len(rows), "space"), count(shards, "shard")))
	op.FirstShard = uint64(d.counters.shard + 1)
	held := c.intendedHoldings()
	for i, row := range rows {
		in := c.layOut(d, row, blueprints[i].GetBoundaries(), held)
		op.Spaces = append(op.Spaces, uint64(in.ID))
	}
	if row := rows[0]; len(rows) == 1 {
		op.Status.Space = row.GetSpace().GetName()
		op.Status.Plan = fmt.Sprintf("restore space %q, with %s of %s", op.Status.GetSpace(), count(shards, "shard"), count(int(row.GetReplicas()), "replica"))
	}
	return op, nil
}

func (c *Controller) restoredRow(b *sharddpb.Blueprint, asked int) (*pb.SpaceRow, *refusal.Error) {
	wanted := cmp.Or(asked, max(1, min(int(b.GetReplicas()), base.MaxReplicas)))
	replicas := cmp.Or(asked, max(1, min(wanted, c.layout.inService())))
	if asked == 0 && replicas == wanted && wanted < planner.SturdyReplicas {
		// A backup does not say whether so few were asked for, or were all that there were nodes for.
		wanted = 0
	}
	row := &pb.SpaceRow{
		Space: proto.CloneOf(b.GetSpace()), Replicas: uint32(replicas), WantedReplicas: uint32(wanted), Hidden: true,
		SplitBytes: b.SplitBytes, MergeBytes: b.MergeBytes, SplitRate: b.SplitRate,
	}
	if limits := c.thresholds(row); limits.SplitBytes == 0 && !row.GetSpace().GetFsm() || limits.MergeBytes > limits.SplitBytes/2 {
		return nil, refusal.New(refusal.Invalid, "its split size must be above zero, and at least twice its merge size")
	}
	machine := b.GetSpace().GetMachine()
	version, tooOld := c.firstVersion(machine, base.Version(b.GetVersion()))
	row.FirstVersion = uint32(version)
	return row, cmp.Or(c.checkNodes(machine, replicas, len(c.newPlacement(machine).candidates)), tooOld)
}

// RestoredShard returns the shard at a place in a restore, if it may still take loads.
func (c *Controller) RestoredShard(id base.OpID, place uint32) (base.Descriptor, *refusal.Error) {
	op, refused := c.findOperation(id)
	switch {
	case id > c.layout.counters.operation:
		refused = refusal.New(refusal.Unavailable, "node %s has not heard of operation %d", c.opts.Self.GetName(), id)
	case refused != nil:
	case op.kind() != kindRestore || place >= op.GetStatus().GetSteps():
		refused = refusal.New(refusal.Invalid, "operation %d restores no shard at place %d", id, place)
	case op.GetUndoing() != "":
		refused = refusal.New(refusal.Conflict, "operation %d was given up: %s", id, op.GetUndoing())
	case !c.undoableRestore(op):
		refused = refusal.New(refusal.ConditionFailed, "operation %d has all its data, and takes no more", id)
	default:
		return c.layout.shards[base.GroupID(op.GetFirstShard()+uint64(place))].Descriptor, nil
	}
	return base.Descriptor{}, refused
}

// undoableRestore reports whether a restore has yet to show its spaces.
func (c *Controller) undoableRestore(op operation) bool {
	return c.layout.spaces[base.SpaceID(op.GetSpaces()[0])].hidden()
}

func (c *Controller) advanceRestore(d *draft, op operation, r *run) operation {
	switch {
	case op.GetUndoing() != "":
		return c.discard(d, op)
	case c.undoableRestore(op):
		return c.awaitLoads(d, op, r)
	}
	left := c.tend(op, r, func(s *shard) bool {
		if s.gone() || c.leaderOf(s) != 0 && c.reportOf(s).GetLoading() == nil {
			return true
		}
		if c.due(s, op.id(), wishOpen) {
			c.order(s, &pb.Order{Wish: &pb.Order_Open{Open: &pb.Open{}}})
		}
		return false
	})
	if left == 0 {
		return op.done()
	}
	r.waiting(int(op.GetStatus().GetSteps())-left, "waiting for %s to open", count(left, "shard"))
	return op
}

// awaitLoads makes the shards a little ahead of their loads, and shows the spaces once all are whole.
func (c *Controller) awaitLoads(d *draft, op operation, r *run) operation {
	var lost string
	var loads uint64
	left := c.tend(op, r, func(s *shard) bool {
		loading := c.reportOf(s).GetLoading()
		if !loading.GetWhole() {
			lost, loads = cmp.Or(lost, c.lost(s)), loads+loading.GetLoads()
			c.raise(op, s)
		}
		return loading.GetWhole()
	})
	if left == 0 {
		c.changeSpaces(d, op, func(row *pb.SpaceRow) { row.Hidden = false })
		return op
	}
	whole := int(op.GetStatus().GetSteps()) - left
	if r.giveUp == 0 || whole != r.done || loads != r.loads {
		r.giveUp, r.loads = c.ticks+c.ticksIn(restoreSilence), loads
	}
	r.waiting(whole, "waiting for the data of %s", count(left, "shard"))
	switch {
	case lost != "":
		return op.undone(lost)
	case c.ticks >= r.giveUp:
		return op.undone(fmt.Sprintf("no data came for %v", restoreSilence))
	}
	return op
}

// tend passes step the first of a restore's shards that it has not yet called finished, and returns
// how many are left. After it has returned zero it starts over.
func (c *Controller) tend(op operation, r *run, step func(*shard) (finished bool)) int {
	if len(r.unready) == 0 {
		for place := op.GetStatus().GetSteps(); place > 0; place-- {
			r.unready = append(r.unready, base.GroupID(op.GetFirstShard()+uint64(place)-1))
		}
	}
	r.visitUnready(func(group base.GroupID) bool { return step(c.layout.shards[group]) })
	return len(r.unready)
}

// discard drops the spaces of a restore that is being undone, and returns it failed.
func (c *Controller) discard(d *draft, op operation) operation {
	c.changeSpaces(d, op, func(row *pb.SpaceRow) { row.Gone = true })
	return op.failed(op.GetUndoing())
}

func (c *Controller) changeSpaces(d *draft, op operation, change func(*pb.SpaceRow)) {
	for _, id := range op.GetSpaces() {
		row := proto.CloneOf(c.layout.spaces[base.SpaceID(id)].row)
		change(row)
		d.put(spaceRow(row))
	}
}
