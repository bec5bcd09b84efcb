package salvage

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/shardctl/layout"
)

// Refound carries out the plan that a node has accepted, if there is one. After an error or a crash
// it can be called again.
func Refound(d *disk.Disk, machines definition.Machines) error {
	standing, err := d.State.Standing()
	if err != nil || !pending(standing) {
		return err
	}
	plan := standing.GetPlan()
	// The new controller is written by its own machine, which must find no rows.
	controller, batch := wire.DescriptorOf(plan.GetController()), d.State.NewBatch()
	batch.DeleteSpan(base.ControllerSpace, base.Span{})
	batch.DeleteShard(base.ControllerGroup)
	batch.PutTombstone(base.ControllerGroup, controller.Config.Voters[0].Replica)
	if err := batch.Commit(); err != nil {
		return err
	}
	contents, err := d.Load()
	if err != nil {
		return err
	}
	stored := newStore(d, contents, machines)
	stored.withRecords = true
	heirs, err := stored.heirs(plan)
	if err != nil {
		return err
	}

	batch = d.State.NewBatch()
	untouched := setOf(plan.GetUntouched())
	for _, r := range contents.Replicas {
		if r.Group != base.ControllerGroup && !untouched[uint64(r.Group)] {
			end(batch, r, heirs)
		}
	}
	for _, h := range heirs {
		h.WriteTo(batch)
	}
	batch.PutStanding(&pb.Standing{Generation: plan.GetReport().GetGeneration(), Banned: union(standing.GetBanned(), plan.GetBanned()), Plan: plan})
	return batch.Commit()
}

// heirs returns the first checkpoints of the node's new shards, by space and then by position.
func (s store) heirs(plan *pb.RecoveryPlan) ([]*apply.Checkpoint, error) {
	var heirs []*apply.Checkpoint
	now := base.Time(plan.GetTime())
	here := func(d base.Descriptor) bool { return d.Config.Voters[0].Node == s.Identity().Node }
	if d := wire.DescriptorOf(plan.GetController()); here(d) {
		controller, err := s.newController(d, plan.GetLayout(), now)
		if err != nil {
			return nil, err
		}
		heirs = append(heirs, controller)
	}
	sources := map[base.GroupID]*apply.Replayed{}
	for _, piece := range plan.GetPieces() {
		d, source := wire.DescriptorOf(piece.GetShard()), base.GroupID(piece.GetSource())
		version := max(base.Version(piece.GetVersion()), base.FirstVersion)
		switch {
		case !here(d):
			continue
		case source == 0:
			empty := apply.FirstMeta(d, now)
			empty.Version, empty.Format = version, base.ClusterVersionOf(plan.GetFormat())
			empty.Blank = empty.RunsOnce()
			empty.BreakHistory(changes.Survived{})
			heirs = append(heirs, apply.New(empty, nil).Checkpoint())
			continue
		case s.replicas[source].State == nil:
			return nil, fmt.Errorf("the plan takes keys from shard %d, which this node does not hold", source)
		case sources[source] == nil:
			replayed, err := s.replay(source, s.replicas[source].Log.Tail)
			if err != nil {
				return nil, err
			}
			sources[source] = replayed
		}
		heirs = append(heirs, sources[source].Refound(d, now, version))
	}
	return heirs, nil
}

func (s store) newController(d base.Descriptor, rows *pb.Layout, now base.Time) (*apply.Checkpoint, error) {
	write := raft.Entry{
		EntryID: raft.EntryID{Index: base.InitialIndex + 1, Term: base.InitialTerm},
		Kind:    raft.EntryCommands, Data: layout.WriteLayout(rows, now).Encode(),
	}
	controller, err := apply.New(apply.FirstMeta(d, now), (*definition.Machine)(layout.Machine)).Replay(s.State, []raft.Entry{write}, nil)
	if err != nil {
		return nil, err
	}
	written, err := s.readLayout(controller)
	if err == nil && written.GetVersion() != rows.GetVersion() {
		err = fmt.Errorf("the controller's machine took %d of the plan's %d rows", written.GetVersion(), rows.GetVersion())
	}
	return controller.Refound(d, now, base.FirstVersion), err
}

// end deletes a replica, and those of its keys that no new shard on this node takes over. A shard
// with no copy left overlaps no replica.
func end(batch *statedb.Batch, r disk.Replica, heirs []*apply.Checkpoint) {
	batch.DeleteShard(r.Group)
	batch.PutTombstone(r.Group, base.NoMoreReplicas)
	if r.State == nil {
		return
	}
	d := wire.DescriptorOf(r.State.GetShard())
	rest := d.Span
	for _, h := range heirs {
		if taken := h.Meta.Span; h.Meta.Space.ID == d.Space.ID && taken.Overlaps(rest) {
			if taken.Start > rest.Start {
				batch.DeleteSpan(d.Space.ID, base.Span{Start: rest.Start, End: taken.Start})
			}
			if taken.End == "" || !rest.Contains(taken.End) {
				return
			}
			rest.Start = taken.End
		}
	}
	batch.DeleteSpan(d.Space.ID, rest)
}

func setOf(ids []uint64) map[uint64]bool {
	set := make(map[uint64]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
