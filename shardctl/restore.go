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

var restoreRules = kindRules{
	drive:     func(r *run) driver { return &restoreDriver{creator: newCreator(r)} },
	committed: func(l *layout, op operation) bool { return !undoableRestore(l, op) },
	tooLate:   "its spaces are whole, and in service or about to be; drop them instead",
	undoes:    true,
}

// restoreDriver makes a restore's shards, waits for their data, and opens them.
type restoreDriver struct {
	creator
	// loads is how many the unfinished shards had stored when it last looked.
	loads uint64
	// giveUp is when it stops waiting for more data. It is zero until the wait begins.
	giveUp tick
}

// Restore starts an operation that makes hidden spaces, waits until their shards have been loaded,
// shows the spaces in one write, and opens the shards. Until that write it can be undone, and a later
// restore of any of the same names takes its place.
func (c *Controller) Restore(req *sharddpb.RestoreRequest, reply Reply) {
	var names []string
	for _, b := range req.GetBlueprints() {
		names = append(names, b.GetSpace().GetName())
	}
	c.enqueue(request{
		id: req.GetRequestId(), dryRun: req.GetDryRun(), waits: c.view.whileClosing(names...), reply: reply,
		plan: planWith(planRestore, req),
	})
}

func planRestore(e *env, d *draft, req *sharddpb.RestoreRequest) (operation, *refusal.Error) {
	blueprints := req.GetBlueprints()
	shards, refused := checkBlueprints(blueprints)
	if refused := cmp.Or(refused, d.checkRoom()); refused != nil {
		return operation{}, refused
	}
	rows := make([]*pb.SpaceRow, len(blueprints))
	var replaced []operation
	for i, b := range blueprints {
		name := b.GetSpace().GetName()
		if taken := e.layout.named[name]; taken != nil && !taken.hidden() {
			return operation{}, refusal.New(refusal.Conflict, "space %q already exists; drop it first, or restore it under another name with --as", name)
		} else if taken != nil && !slices.Contains(replaced, e.layout.restoring(taken)) {
			replaced = append(replaced, e.layout.restoring(taken))
		}
		if refused := e.term.closures.checkReleased(name); refused != nil {
			return operation{}, refused
		}
		rows[i], refused = restoredRow(e.view, b, int(req.GetReplicas()))
		if refused != nil {
			return operation{}, refusal.New(refused.GetCode(), "space %q: %v", name, refused)
		}
	}
	for _, earlier := range replaced {
		d.update(discard(d, earlier.undone("a later restore took its place")))
	}

	op := newOperation(kindRestore, base.Space{}, 0, shards, fmt.Sprintf("restore %s, with %s", count(len(rows), "space"), count(shards, "shard")))
	op.FirstShard = uint64(d.counters.shard + 1)
	held := e.intendedHoldings()
	for i, row := range rows {
		in := layOut(e.view, d, row, blueprints[i].GetBoundaries(), held)
		op.Spaces = append(op.Spaces, uint64(in.ID))
	}
	if row := rows[0]; len(rows) == 1 {
		op.Status.Space = row.GetSpace().GetName()
		op.Status.Plan = fmt.Sprintf("restore space %q, with %s of %s", op.Status.GetSpace(), count(shards, "shard"), count(int(row.GetReplicas()), "replica"))
	}
	return op, nil
}

func restoredRow(v *view, b *sharddpb.Blueprint, asked int) (*pb.SpaceRow, *refusal.Error) {
	wanted := cmp.Or(asked, max(1, min(int(b.GetReplicas()), base.MaxReplicas)))
	replicas := cmp.Or(asked, max(1, min(wanted, v.layout.inService())))
	if asked == 0 && replicas == wanted && wanted < planner.SturdyReplicas {
		// A backup does not say whether so few were asked for, or were all that there were nodes for.
		wanted = 0
	}
	row := &pb.SpaceRow{
		Space: proto.CloneOf(b.GetSpace()), Replicas: uint32(replicas), WantedReplicas: uint32(wanted), Hidden: true,
		SplitBytes: b.SplitBytes, MergeBytes: b.MergeBytes, SplitRate: b.SplitRate,
	}
	if limits := v.settings.thresholds(row); limits.SplitBytes == 0 && !row.GetSpace().GetFsm() || limits.MergeBytes > limits.SplitBytes/2 {
		return nil, refusal.New(refusal.Invalid, "its split size must be above zero, and at least twice its merge size")
	}
	machine := b.GetSpace().GetMachine()
	version, tooOld := v.layout.firstVersion(machine, base.Version(b.GetVersion()))
	row.FirstVersion = uint32(version)
	return row, cmp.Or(v.checkNodes(machine, replicas, v.newPlacement(machine).size()), tooOld)
}

// RestoredShard returns the shard at a place in a restore, if it may still take loads.
func (c *Controller) RestoredShard(id base.OpID, place uint32) (base.Descriptor, *refusal.Error) {
	op, refused := c.layout.findOperation(id)
	switch {
	case id > c.layout.counters.operation:
		refused = refusal.New(refusal.Unavailable, "node %s has not heard of operation %d", c.view.node.GetName(), id)
	case refused != nil:
	case op.kind() != kindRestore || place >= op.GetStatus().GetSteps():
		refused = refusal.New(refusal.Invalid, "operation %d restores no shard at place %d", id, place)
	case op.GetUndoing() != "":
		refused = refusal.New(refusal.Conflict, "operation %d was given up: %s", id, op.GetUndoing())
	case !undoableRestore(c.layout, op):
		refused = refusal.New(refusal.ConditionFailed, "operation %d has all its data, and takes no more", id)
	default:
		return c.layout.shards[base.GroupID(op.GetFirstShard()+uint64(place))].Descriptor, nil
	}
	return base.Descriptor{}, refused
}

// undoableRestore reports whether a restore has yet to show its spaces.
func undoableRestore(l *layout, op operation) bool {
	return l.spaces[base.SpaceID(op.GetSpaces()[0])].hidden()
}

func (r *restoreDriver) advance(d *draft, op operation) operation {
	switch {
	case op.GetUndoing() != "":
		return discard(d, op)
	case undoableRestore(r.layout, op):
		return r.awaitLoads(d, op)
	}
	left := r.visitShards(op, func(s *shard) bool {
		if s.gone() || r.leaderOf(s) != 0 && r.reportOf(s).GetLoading() == nil {
			return true
		}
		r.orders.repeat(s, op.id(), orderOpen, &pb.Order{Wish: &pb.Order_Open{Open: &pb.Open{}}})
		return false
	})
	if left == 0 {
		return op.done()
	}
	r.waiting(int(op.GetStatus().GetSteps())-left, "waiting for %s to open", count(left, "shard"))
	return op
}

// awaitLoads makes the shards a little ahead of their loads, and shows the spaces once all are whole.
func (r *restoreDriver) awaitLoads(d *draft, op operation) operation {
	var lost string
	var loads uint64
	left := r.visitShards(op, func(s *shard) bool {
		loading := r.reportOf(s).GetLoading()
		if !loading.GetWhole() {
			lost, loads = cmp.Or(lost, r.lost(s)), loads+loading.GetLoads()
			r.bootstrap(op, s)
		}
		return loading.GetWhole()
	})
	if left == 0 {
		changeSpaces(d, op, func(row *pb.SpaceRow) { row.Hidden = false })
		return op
	}
	whole := int(op.GetStatus().GetSteps()) - left
	if r.giveUp == 0 || whole != r.done || loads != r.loads {
		r.giveUp, r.loads = r.ticks+r.ticksIn(restoreSilence), loads
	}
	r.waiting(whole, "waiting for the data of %s", count(left, "shard"))
	switch {
	case lost != "":
		return op.undone(lost)
	case r.ticks >= r.giveUp:
		return op.undone(fmt.Sprintf("no data came for %v", restoreSilence))
	}
	return op
}

// visitShards passes step the first of a restore's shards that it has not yet called finished, and returns
// how many are left. After it has returned zero it starts over.
func (r *restoreDriver) visitShards(op operation, step func(*shard) (finished bool)) int {
	if len(r.unready) == 0 {
		for place := op.GetStatus().GetSteps(); place > 0; place-- {
			r.unready = append(r.unready, base.GroupID(op.GetFirstShard()+uint64(place)-1))
		}
	}
	r.visitUnready(func(group base.GroupID) bool { return step(r.layout.shards[group]) })
	return len(r.unready)
}

// discard drops the spaces of a restore that is being undone, and returns it failed.
func discard(d *draft, op operation) operation {
	changeSpaces(d, op, func(row *pb.SpaceRow) { row.Gone = true })
	return op.failed(op.GetUndoing())
}

func changeSpaces(d *draft, op operation, change func(*pb.SpaceRow)) {
	for _, id := range op.GetSpaces() {
		d.changeSpace(d.layout.spaces[base.SpaceID(id)], change)
	}
}
