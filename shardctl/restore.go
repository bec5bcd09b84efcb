package shardctl

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/schema"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/planner"
	"github.com/shardd/shardd/shardctl/words"
)

// restoreSilence is how long a restore waits for data before its spaces are deleted.
const restoreSilence = 10 * time.Minute

var restoreRules = kindRules{
	drive:     func(r *run) driver { return &restoreDriver{creator: newCreator(r)} },
	committed: func(l *layout.Layout, op layout.Operation) bool { return !undoableRestore(l, op) },
	tooLate:   "its spaces are whole, and in service or about to be; drop them instead",
	undoes:    true,
}

// restoreDriver makes a restore's shards, waits for their data, and opens them.
type restoreDriver struct {
	creator
	// loads is how many the unfinished shards had stored when it last looked.
	loads uint64
	// giveUp is when it stops waiting for more data. It is zero until the wait begins.
	giveUp observe.Tick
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
		id: req.GetRequestId(), dryRun: req.GetDryRun(), waits: c.view.WhileClosing(names...), reply: reply,
		plan: planWith(c.planRestore, req),
	})
}

func (c *Controller) planRestore(e *env, d *layout.Draft, req *sharddpb.RestoreRequest) (layout.Operation, *refusal.Error) {
	blueprints := req.GetBlueprints()
	shards, refused := checkBlueprints(blueprints)
	if refused := cmp.Or(refused, d.CheckRoom()); refused != nil {
		return layout.Operation{}, refused
	}
	rows := make([]*pb.SpaceRow, len(blueprints))
	var replaced []layout.Operation
	for i, b := range blueprints {
		name := b.GetSpace().GetName()
		if taken := e.Layout.Named[name]; taken != nil && !taken.Hidden() {
			return layout.Operation{}, refusal.New(refusal.Conflict, "space %q already exists; drop it first, "+
				"or restore it under another name with --as", name)
		} else if taken != nil && !slices.Contains(replaced, e.Layout.Restoring(taken)) {
			replaced = append(replaced, e.Layout.Restoring(taken))
		}
		if refused := e.Term.Closures.CheckReleased(name); refused != nil {
			return layout.Operation{}, refused
		}
		rows[i], refused = restoredRow(e.View, b, int(req.GetReplicas()))
		if refused := cmp.Or(refused, c.checkSchemas(b)); refused != nil {
			return layout.Operation{}, refusal.New(refused.GetCode(), "space %q: %v", name, refused)
		}
	}
	for _, earlier := range replaced {
		d.Update(discard(d, earlier.Undone("a later restore took its place")))
	}

	op := layout.NewOperation(layout.KindRestore, base.Space{}, 0, shards,
		fmt.Sprintf("restore %s, with %s", words.Count(len(rows), "space"), words.Count(shards, "shard")))
	op.FirstShard = uint64(d.Counters.Shard + 1)
	held := e.IntendedHoldings()
	for i, row := range rows {
		in := layOut(e.View, d, row, blueprints[i].GetKeepChangesMs(), blueprints[i].GetBoundaries(), held)
		op.Spaces = append(op.Spaces, uint64(in.ID))
	}
	if row := rows[0]; len(rows) == 1 {
		op.Status.Space = row.GetSpace().GetName()
		op.Status.Plan = fmt.Sprintf("restore space %q, with %s of %s",
			op.Status.GetSpace(), words.Count(shards, "shard"), words.Count(int(row.GetReplicas()), "replica"))
	}
	return op, nil
}

func restoredRow(v *observe.View, b *sharddpb.Blueprint, asked int) (*pb.SpaceRow, *refusal.Error) {
	wanted := cmp.Or(asked, max(1, min(int(b.GetReplicas()), base.MaxReplicas)))
	replicas := cmp.Or(asked, max(1, min(wanted, v.Layout.InService())))
	if asked == 0 && replicas == wanted && wanted < planner.SturdyReplicas {
		// A backup does not say whether so few were asked for, or were all that there were nodes for.
		wanted = 0
	}
	row := &pb.SpaceRow{
		Space: proto.CloneOf(b.GetSpace()), Replicas: uint32(replicas), WantedReplicas: uint32(wanted), Hidden: true,
		SplitBytes: b.SplitBytes, MergeBytes: b.MergeBytes, SplitRate: b.SplitRate,
	}
	if limits := v.Settings.Thresholds(row); limits.SplitBytes == 0 && !row.GetSpace().GetFsm() ||
		limits.MergeBytes > limits.SplitBytes/2 {
		return nil, refusal.New(refusal.Invalid, "its split size must be above zero, and at least twice its merge size")
	}
	machine := b.GetSpace().GetMachine()
	version, tooOld := v.Layout.FirstVersion(machine, base.Version(b.GetVersion()))
	row.FirstVersion = uint32(version)
	return row, cmp.Or(v.CheckNodes(machine, replicas, v.NewPlacement(machine).Size()), tooOld, checkKeep(v.Layout, row, b.GetKeepChangesMs()))
}

// checkSchemas refuses a backup whose schemas the cluster could not keep, or which this node's build would misread.
// The other nodes' builds are judged by the shards, at their first load.
func (c *Controller) checkSchemas(b *sharddpb.Blueprint) *refusal.Error {
	if len(b.GetSchemas()) > 0 && c.layout.ClusterVersion() < base.ClusterV2 {
		return refusal.New(refusal.Conflict, "the backup needs cluster version %d, and the cluster is at version %d; "+
			"run \"shardctl upgrade --cluster\" first", base.ClusterV2, c.layout.ClusterVersion())
	}
	name := b.GetSpace().GetMachine()
	for _, encoded := range b.GetSchemas() {
		saved := schema.Record(encoded)
		if err := saved.Validate(); err != nil {
			return refusal.New(refusal.Invalid, "%v", err)
		}
		if c.machines[name] == nil {
			continue
		}
		build := c.machines[name].Schema()
		if err := saved.Check(build); err != nil {
			return refusal.New(refusal.Conflict, "the build of node %s is %s", c.view.Node.GetName(), schema.Refusal(name, build, err))
		}
	}
	return nil
}

// Restoring is one shard of a restore, and what its loads must be fitted to.
type Restoring struct {
	Shard base.Descriptor
	Began base.Time
	// Spaces has all of the restore's, in the order of its blueprints.
	Spaces         []base.Space
	ClusterVersion base.ClusterVersion
}

// RestoredShard returns the shard at a place in a restore, if it may still take loads.
func (c *Controller) RestoredShard(id base.OpID, place uint32) (Restoring, *refusal.Error) {
	op, refused := c.layout.FindOperation(id)
	switch {
	case id > c.layout.Counters.Operation:
		refused = refusal.New(refusal.Unavailable, "node %s has not heard of operation %d", c.view.Node.GetName(), id)
	case refused != nil:
	case op.Kind() != layout.KindRestore || place >= op.GetStatus().GetSteps():
		refused = refusal.New(refusal.Invalid, "operation %d restores no shard at place %d", id, place)
	case op.GetUndoing() != "":
		refused = refusal.New(refusal.Conflict, "operation %d was given up: %s", id, op.GetUndoing())
	case !undoableRestore(c.layout, op):
		refused = refusal.New(refusal.ConditionFailed, "operation %d has all its data, and takes no more", id)
	default:
		shard := c.layout.Shards[base.GroupID(op.GetFirstShard()+uint64(place))]
		r := Restoring{Shard: shard.Descriptor, Began: c.layout.Spaces[shard.Space.ID].Created, ClusterVersion: c.layout.ClusterVersion()}
		for _, space := range op.GetSpaces() {
			r.Spaces = append(r.Spaces, c.layout.Spaces[base.SpaceID(space)].Space)
		}
		return r, nil
	}
	return Restoring{}, refused
}

// undoableRestore reports whether a restore has yet to show its spaces.
func undoableRestore(l *layout.Layout, op layout.Operation) bool {
	return l.Spaces[base.SpaceID(op.GetSpaces()[0])].Hidden()
}

func (r *restoreDriver) advance(d *layout.Draft, op layout.Operation) layout.Operation {
	switch {
	case op.GetUndoing() != "":
		return discard(d, op)
	case undoableRestore(r.Layout, op):
		return r.awaitLoads(d, op)
	}
	left := r.visitShards(op, func(s *layout.Shard) bool {
		if s.Gone() || r.LeaderOf(s) != 0 && r.ReportOf(s).GetLoading() == nil {
			return true
		}
		r.orders.repeat(s, op.ID(), orderOpen, &pb.Order{Wish: &pb.Order_Open{Open: &pb.Open{}}})
		return false
	})
	if left == 0 {
		return op.Done()
	}
	r.waiting(int(op.GetStatus().GetSteps())-left, "waiting for %s to open", words.Count(left, "shard"))
	return op
}

// awaitLoads makes the shards a little ahead of their loads, and shows the spaces once all are whole.
func (r *restoreDriver) awaitLoads(d *layout.Draft, op layout.Operation) layout.Operation {
	var lost string
	var loads uint64
	left := r.visitShards(op, func(s *layout.Shard) bool {
		loading := r.ReportOf(s).GetLoading()
		if !loading.GetWhole() {
			lost, loads = cmp.Or(lost, r.Lost(s)), loads+loading.GetLoads()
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
		r.giveUp, r.loads = r.Ticks+r.TicksIn(restoreSilence), loads
	}
	r.waiting(whole, "waiting for the data of %s", words.Count(left, "shard"))
	switch {
	case lost != "":
		return op.Undone(lost)
	case r.Ticks >= r.giveUp:
		return op.Undone(fmt.Sprintf("no data came for %v", restoreSilence))
	}
	return op
}

// visitShards passes step the first of a restore's shards that it has not yet called finished, and returns
// how many are left. After it has returned zero it starts over.
func (r *restoreDriver) visitShards(op layout.Operation, step func(*layout.Shard) (finished bool)) int {
	if len(r.unready) == 0 {
		for place := op.GetStatus().GetSteps(); place > 0; place-- {
			r.unready = append(r.unready, base.GroupID(op.GetFirstShard()+uint64(place)-1))
		}
	}
	r.visitUnready(func(group base.GroupID) bool { return step(r.Layout.Shards[group]) })
	return len(r.unready)
}

// discard drops the spaces of a restore that is being undone, and returns it failed.
func discard(d *layout.Draft, op layout.Operation) layout.Operation {
	changeSpaces(d, op, func(row *pb.SpaceRow) { row.Gone = true })
	return op.Failed(op.GetUndoing())
}

func changeSpaces(d *layout.Draft, op layout.Operation, change func(*pb.SpaceRow)) {
	for _, id := range op.GetSpaces() {
		d.ChangeSpace(d.Layout.Spaces[base.SpaceID(id)], change)
	}
}

// maxRestoredSpaces keeps a restore's rows within one write, beside those of the most shards.
const maxRestoredSpaces = 1024

// checkBlueprints returns how many shards they call for, if no cluster would refuse them.
func checkBlueprints(blueprints []*sharddpb.Blueprint) (shards int, refused *refusal.Error) {
	if len(blueprints) > maxRestoredSpaces {
		return 0, refusal.New(refusal.Invalid, "a restore makes up to %d spaces, not %d; restore them one by one",
			maxRestoredSpaces, len(blueprints))
	}
	seen, size := map[string]bool{}, 0
	for _, b := range blueprints {
		name := b.GetSpace().GetName()
		if refused := checkSpaceName(name); refused != nil {
			return 0, refused
		}
		if seen[name] {
			return 0, refusal.New(refusal.Invalid, "space %q is given twice", name)
		}
		seen[name], shards = true, shards+len(b.GetBoundaries())+1
		var last []byte
		for _, bound := range b.GetBoundaries() {
			at := bound.GetPosition()
			if bytes.Compare(at, last) <= 0 || len(at) > base.HashBytes+base.MaxKeyBytes ||
				b.GetSpace().GetHashed() && len(at) < base.HashBytes {
				return 0, refusal.New(refusal.Invalid, "boundary %s of space %q is out of order, or is no position",
					words.Quote(at), name)
			}
			last, size = at, size+len(at)
		}
	}
	if shards == 0 || shards > base.MaxInitialShards || size > base.MaxBoundaryBytes {
		return 0, refusal.New(refusal.Invalid, "a restore makes from 1 to %d shards with up to %d bytes of "+
			"boundaries, not %d with %d; restore the spaces one by one",
			base.MaxInitialShards, base.MaxBoundaryBytes, shards, size)
	}
	return shards, nil
}
