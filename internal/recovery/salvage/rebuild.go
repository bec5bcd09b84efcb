package salvage

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/disk"
	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/statedb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/shardctl"
)

// Halt stores that a node is halted, with its bans. The node must have stopped. heard is the layout
// that it had in memory, or nil if it was halted already.
func Halt(d *disk.Disk, order *pb.HaltOrder, heard *pb.Layout) error {
	standing, err := d.State.Standing()
	if err != nil || order.GetGeneration() != standing.GetGeneration() {
		return err
	}
	standing.Halted, standing.Banned = true, union(standing.GetBanned(), order.GetBanned())
	if heard != nil {
		standing.Heard = heard
	}
	return Store(d, standing)
}

// Store replaces a node's standing.
func Store(d *disk.Disk, standing *pb.Standing) error {
	batch := d.State.NewBatch()
	batch.PutStanding(standing)
	return batch.Commit()
}

// Accept stores the plan that a halted node is to carry out, unless it has taken another.
func Accept(d *disk.Disk, plan *pb.RecoveryPlan) error {
	standing, err := d.State.Standing()
	switch self := d.Identity(); {
	case err != nil || proto.Equal(plan, standing.GetPlan()):
		return err
	case len(plan.GetController().GetConfig().GetVoters()) != 1 || slices.ContainsFunc(plan.GetPieces(), func(p *pb.RecoveryPlan_Piece) bool {
		return len(p.GetShard().GetConfig().GetVoters()) != 1
	}):
		return refusal.New(refusal.Invalid, "the plan is malformed: each new shard must have one replica")
	case !standing.GetHalted() || pending(standing) || plan.GetReport().GetGeneration() != standing.GetGeneration()+1 ||
		!slices.Contains(plan.GetSurvivors(), uint64(self.Node)):
		return refusal.New(refusal.Conflict, "node %s is not waiting for this plan: another recovery has overtaken it", self.Name)
	}
	standing.Plan = plan
	return Store(d, standing)
}

// pending reports whether a node has a plan to carry out.
func pending(standing *pb.Standing) bool {
	return standing.GetPlan().GetReport().GetGeneration() > standing.GetGeneration()
}

// Rebuild carries out the plan that a node has accepted, if there is one. After an error or a crash
// it can be called again.
func Rebuild(d *disk.Disk, machines hook.Machines) error {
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
			empty.Version = version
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

func (s store) newController(d base.Descriptor, layout *pb.Layout, now base.Time) (*apply.Checkpoint, error) {
	write := raft.Entry{
		EntryID: raft.EntryID{Index: base.InitialIndex + 1, Term: base.InitialTerm},
		Kind:    raft.EntryCommands, Data: shardctl.WriteLayout(layout, now).Encode(),
	}
	controller, err := apply.New(apply.FirstMeta(d, now), (*hook.Machine)(shardctl.Machine)).Replay(s.State, []raft.Entry{write}, nil)
	if err != nil {
		return nil, err
	}
	written, err := s.readLayout(controller)
	if err == nil && written.GetVersion() != layout.GetVersion() {
		err = fmt.Errorf("the controller's machine took %d of the plan's %d rows", written.GetVersion(), layout.GetVersion())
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

func union(a, b []uint64) []uint64 {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func setOf(ids []uint64) map[uint64]bool {
	set := make(map[uint64]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
