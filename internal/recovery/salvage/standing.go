package salvage

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/disk"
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

func union(a, b []uint64) []uint64 {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
