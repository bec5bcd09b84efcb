package recovery

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	rows "github.com/shardd/shardd/shardctl/layout"
)

// IDGap is how many IDs of spaces, shards and operations a recovery skips if the controller has lost
// its majority. It may have given out some that no survivor heard of, and that clients still hold.
const IDGap = 1_000_000

// draft is a plan in the making.
type draft struct {
	*pb.RecoveryPlan
	survivors []*pb.Inventory
	groups    map[base.GroupID]*group
	layout    *layout
	rows      []*pb.ShardRow
	// placed counts the shards that had no node of their own.
	placed int
}

// makePlan decides all of a recovery. survivors are of one generation, and in order of ID. banned is
// every other node.
func makePlan(survivors []*pb.Inventory, banned []*sharddpb.Node, idGap uint64) (*pb.RecoveryPlan, error) {
	report := &sharddpb.RecoverResponse{Generation: survivors[0].GetStanding().GetGeneration() + 1}
	d := &draft{RecoveryPlan: &pb.RecoveryPlan{Report: report}, survivors: survivors, groups: gather(survivors)}
	controller := d.groups[base.ControllerGroup]
	var err error
	d.layout, err = latestLayout(survivors, controller)
	if err != nil {
		return nil, err
	}
	d.Format = d.layout.inForce(rows.MachineName)
	for _, s := range survivors {
		d.Time, d.Survivors = max(d.GetTime(), s.GetTime()), append(d.Survivors, uint64(idOf(s)))
		report.Survivors = append(report.Survivors, s.GetNode().GetName())
	}
	for _, node := range banned {
		d.Banned = append(d.Banned, node.GetId())
		if !d.layout.nodes[base.NodeID(node.GetId())].GetRetired() {
			report.Lost = append(report.Lost, nameOf(node))
		}
	}
	slices.Sort(report.Survivors)
	slices.Sort(report.Lost)
	d.layout.retire(banned, survivors)
	d.layout.endOperations(base.Time(d.GetTime()))

	replicas := d.adoptSpaces()
	report.ControllerLost = controller == nil || !controller.whole
	if !report.GetControllerLost() {
		idGap = 0
	}
	d.raiseCounters(idGap)
	d.foundController()
	for _, space := range d.layout.settleSpaces(replicas) {
		in := wire.SpaceOf(space.GetSpace())
		for _, p := range cover(d.groups, replicas[in.ID], d.layout.shards[in.ID]) {
			d.add(in, p)
		}
	}
	report.Torn = tornTransactions(survivors, report.GetShards())
	d.Layout, err = d.layout.encode(d.rows)
	return d.RecoveryPlan, err
}

// adoptSpaces returns the replicas by space, and adds the spaces that only replicas know of.
func (d *draft) adoptSpaces() map[base.SpaceID][]*replica {
	replicas := map[base.SpaceID][]*replica{}
	for _, id := range slices.Sorted(maps.Keys(d.groups)) {
		g := d.groups[id]
		in := g.newest.Space
		if id == base.ControllerGroup {
			continue
		}
		replicas[in.ID] = append(replicas[in.ID], g.replicas...)
		if d.layout.spaces[in.ID] == nil {
			// It is hidden until its replicas show that it was not being restored.
			d.layout.spaces[in.ID] = &pb.SpaceRow{Space: wire.SpaceProto(in), Replicas: uint32(len(g.newest.Config.Voters)), Created: d.GetTime(), Hidden: true}
		}
	}
	return replicas
}

// raiseCounters puts the counters above every ID that a survivor knows of, and then by gap more.
func (d *draft) raiseCounters(gap uint64) {
	last := d.layout.counters
	for id := range d.layout.spaces { // unordered: only the highest counts
		last.Space = max(last.GetSpace(), uint64(id))
	}
	for _, s := range d.survivors {
		for group := range s.GetTombstones() { // unordered: only the highest counts
			last.Shard = max(last.GetShard(), group)
		}
		for _, c := range s.GetCopies() {
			last.Shard = max(last.GetShard(), c.GetShard())
			last.Operation = max(last.GetOperation(), c.GetState().GetMergesOver())
		}
	}
	last.Space, last.Shard, last.Operation = last.GetSpace()+gap, last.GetShard()+gap, last.GetOperation()+gap
}

// foundController keeps the controller's group ID, so its replica takes an ID that no survivor has
// seen, and the tombstone below that ends all the others.
func (d *draft) foundController() {
	next := uint64(2)
	for _, s := range d.survivors {
		next = max(next, s.GetTombstones()[uint64(base.ControllerGroup)]+1)
		for _, c := range s.GetCopies() {
			if base.GroupID(c.GetShard()) == base.ControllerGroup {
				next = max(next, c.GetReplica()+1, c.GetState().GetShard().GetConfig().GetNextReplica())
			}
		}
	}
	controller := shardctl.Founding(0)
	controller.Generation = base.Generation(generationOf(d.RecoveryPlan))
	controller.Config = alone(d.place(""), base.ReplicaID(next))
	d.Controller = wire.DescriptorProto(controller)
	d.record(controller, nil)
}

func alone(node base.NodeID, replica base.ReplicaID) base.Config {
	return base.Config{Index: base.InitialIndex, Voters: []base.Member{{Node: node, Replica: replica}}, NextReplica: replica + 1}
}

// place picks the survivors in turn, of those that are the fittest to run a machine.
func (d *draft) place(machine string) base.NodeID {
	fitness := func(s *pb.Inventory) (points int) {
		if machine == "" || slices.Contains(s.GetNode().GetMachines(), machine) {
			points += 2
		}
		if row := d.layout.nodes[idOf(s)]; row != nil && !row.GetRetired() {
			points++
		}
		return points
	}
	best := fitness(slices.MaxFunc(d.survivors, func(a, b *pb.Inventory) int { return cmp.Compare(fitness(a), fitness(b)) }))
	fittest := slices.DeleteFunc(slices.Clone(d.survivors), func(s *pb.Inventory) bool { return fitness(s) < best })
	d.placed++
	return idOf(fittest[(d.placed-1)%len(fittest)])
}

// add makes a shard of a part.
func (d *draft) add(in base.Space, p part) {
	told := &sharddpb.RecoveredShard{Fate: p.fate, Space: wire.SpaceProto(in), Start: []byte(p.Start), End: []byte(p.End)}
	var shard base.Descriptor
	if p.untouched != nil {
		shard, told.FormerId = p.untouched.newest, uint64(p.untouched.newest.Group)
		d.Untouched = append(d.Untouched, uint64(shard.Group))
	} else {
		d.layout.counters.Shard++
		shard = base.Descriptor{
			Group: base.GroupID(d.layout.counters.GetShard()), Space: in, Span: p.Span,
			Generation: base.Generation(generationOf(d.RecoveryPlan)), Epoch: max(p.epoch, base.Epoch(p.recorded.GetEpoch())) + 1,
		}
		piece := &pb.RecoveryPlan_Piece{Version: d.layout.inForce(in.Machine)}
		if p.source != nil {
			shard.Config, piece.Source = alone(idOf(p.source.holder), 1), p.source.GetShard()
		} else {
			shard.Config = alone(d.place(in.Machine), 1)
		}
		piece.Shard, told.FormerId = wire.DescriptorProto(shard), cmp.Or(p.recorded.GetId(), piece.GetSource())
		d.Pieces = append(d.Pieces, piece)
	}
	d.record(shard, p.recorded)
	told.Id = uint64(shard.Group)
	for _, m := range shard.Config.Members() {
		if s := find(d.survivors, m.Node); s != nil {
			told.Nodes = append(told.Nodes, s.GetNode().GetName())
		}
	}
	slices.Sort(told.Nodes)
	d.Report.Shards = append(d.Report.Shards, told)
}

// record adds a shard's row. former is the old row that held its start, if any. A new shard is not
// pinned, which would keep it at one replica.
func (d *draft) record(shard base.Descriptor, former *pb.ShardRow) {
	d.rows = append(d.rows, &pb.ShardRow{
		Id: uint64(shard.Group), Space: uint64(shard.Space.ID), Start: []byte(shard.Span.Start), End: []byte(shard.Span.End),
		Generation: uint64(shard.Generation), Epoch: uint64(shard.Epoch), Config: wire.ConfigProto(shard.Config),
		Pinned:     former.GetPinned() && base.GroupID(former.GetId()) == shard.Group,
		FixedStart: former.GetFixedStart() && base.Position(former.GetStart()) == shard.Span.Start,
	})
}
