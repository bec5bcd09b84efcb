package recovery

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// Nodes is how a coordinator reaches the nodes of its cluster, itself among them.
type Nodes interface {
	// Survey returns the inventories of those that are there.
	Survey(nodes []*sharddpb.Node) ([]*pb.Inventory, error)
	Halt(node *sharddpb.Node, order *pb.HaltOrder) error
	Refound(node *sharddpb.Node, plan *pb.RecoveryPlan) error
}

// Step takes a recovery as far as it can go now. own is the coordinator's inventory, and idGap is
// IDGap but in tests. An error leaves the recovery where a later Step can take it up.
func Step(request *sharddpb.RecoverRequest, own *pb.Inventory, nodes Nodes, idGap uint64) (*sharddpb.RecoverResponse, error) {
	if len(request.GetLost()) == 0 {
		return nil, refusal.New(refusal.Invalid, "the request names no node that is lost")
	}
	r, err := callRoll(own, nodes)
	if err != nil {
		return nil, err
	}
	last := slices.MaxFunc(r.survivors, func(a, b *pb.Inventory) int {
		return cmp.Compare(generationOf(a.GetStanding().GetPlan()), generationOf(b.GetStanding().GetPlan()))
	}).GetStanding().GetPlan()
	named, err := r.check(request.GetLost(), last)
	if err != nil {
		return nil, err
	}
	covered := last != nil && !slices.ContainsFunc(slices.Sorted(maps.Keys(named)), func(id base.NodeID) bool {
		return !slices.Contains(last.GetBanned(), uint64(id))
	})
	behind := slices.DeleteFunc(slices.Clone(r.survivors), func(s *pb.Inventory) bool {
		return s.GetStanding().GetGeneration() >= generationOf(last) || !slices.Contains(last.GetSurvivors(), uint64(idOf(s)))
	})
	switch {
	case len(behind) > 0 && request.GetDryRun() && !covered:
		return nil, refusal.New(refusal.Conflict, "an interrupted recovery must be finished before the loss of more nodes can be weighed: --yes does both")
	case len(behind) > 0 && request.GetDryRun():
		return last.GetReport(), nil
	case len(behind) > 0:
		return refound(nodes, behind, last, covered)
	case covered && !slices.ContainsFunc(r.survivors, halted):
		report := proto.CloneOf(last.GetReport())
		report.AlreadyDone = true
		return report, nil
	}
	return begin(r, nodes, request.GetDryRun(), idGap)
}

func generationOf(plan *pb.RecoveryPlan) uint64 { return plan.GetReport().GetGeneration() }

func halted(s *pb.Inventory) bool { return s.GetStanding().GetHalted() }

// begin halts the survivors or, once all have halted, gives them a plan.
func begin(r *roll, nodes Nodes, dryRun bool, idGap uint64) (*sharddpb.RecoverResponse, error) {
	oldest := slices.MinFunc(r.survivors, func(a, b *pb.Inventory) int {
		return cmp.Compare(a.GetStanding().GetGeneration(), b.GetStanding().GetGeneration())
	})
	order, lost := &pb.HaltOrder{Generation: oldest.GetStanding().GetGeneration()}, r.absent()
	for _, node := range lost {
		order.Banned = append(order.Banned, node.GetId())
	}
	var running []*pb.Inventory
	for _, s := range r.survivors {
		if s.GetStanding().GetGeneration() != order.GetGeneration() {
			return nil, refusal.New(refusal.Conflict, "node %s missed an earlier recovery, and has no part in the cluster: stop it, and add it to --lost", oldest.GetNode().GetName())
		}
		if !halted(s) || !slices.Equal(s.GetStanding().GetBanned(), order.GetBanned()) {
			running = append(running, s)
		}
	}
	// The plan is made even to be thrown away, so that nothing halts for one that cannot be made.
	plan, err := makePlan(r.survivors, lost, idGap)
	switch {
	case err != nil:
		return nil, err
	case dryRun:
		return plan.GetReport(), nil
	case len(running) == 0:
		return refound(nodes, r.survivors, plan, true)
	}
	for _, s := range running {
		if err := nodes.Halt(s.GetNode(), order); err != nil {
			return nil, interrupted(s, err)
		}
	}
	return &sharddpb.RecoverResponse{Unfinished: true}, nil
}

// refound stops at the first node that does not take the plan, which may have taken a rival.
func refound(nodes Nodes, survivors []*pb.Inventory, plan *pb.RecoveryPlan, final bool) (*sharddpb.RecoverResponse, error) {
	for _, s := range survivors {
		if err := nodes.Refound(s.GetNode(), plan); err != nil {
			return nil, interrupted(s, err)
		}
	}
	if !final {
		return &sharddpb.RecoverResponse{Unfinished: true}, nil
	}
	return plan.GetReport(), nil
}

func interrupted(at *pb.Inventory, cause error) error {
	return refusal.New(refusal.Uncertain, "the recovery stopped at node %s: %v", at.GetNode().GetName(), cause)
}
