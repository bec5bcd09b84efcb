package recovery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// layout is the controller's tables, to be changed and written afresh.
type layout struct {
	counters *pb.CountersRow
	nodes    map[base.NodeID]*pb.NodeRow
	spaces   map[base.SpaceID]*pb.SpaceRow
	// shards leaves out those that were merged away.
	shards map[base.SpaceID][]*pb.ShardRow
	others []*pb.Row
}

// latestLayout returns the latest layout that the survivors of one generation know of. What a node
// has heard is committed, and the best of the controller's logs may hold more.
func latestLayout(survivors []*pb.Inventory, controller *group) (*layout, error) {
	var latest *pb.Layout
	if controller != nil {
		latest = controller.replicas[0].holder.GetRecorded()
	}
	for _, s := range survivors {
		if s.GetHeard().GetVersion() > latest.GetVersion() {
			latest = s.GetHeard()
		}
		if planned := s.GetStanding().GetPlan().GetLayout(); planned.GetVersion() > latest.GetVersion() {
			latest = planned
		}
	}
	l := &layout{
		counters: &pb.CountersRow{Space: uint64(base.ControllerSpace), Shard: uint64(base.ControllerGroup)},
		nodes:    map[base.NodeID]*pb.NodeRow{}, spaces: map[base.SpaceID]*pb.SpaceRow{}, shards: map[base.SpaceID][]*pb.ShardRow{},
	}
	for _, encoded := range latest.GetRows() {
		row := new(pb.Row)
		if err := row.UnmarshalVT(encoded); err != nil {
			return nil, fmt.Errorf("a row of the layout is malformed: %w", err)
		}
		switch kind := row.GetKind().(type) {
		case *pb.Row_Counters:
			l.counters = kind.Counters
		case *pb.Row_Node:
			l.nodes[base.NodeID(kind.Node.GetNode().GetId())] = kind.Node
		case *pb.Row_Space:
			l.spaces[base.SpaceID(kind.Space.GetSpace().GetId())] = kind.Space
		case *pb.Row_Shard:
			if in := base.SpaceID(kind.Shard.GetSpace()); !kind.Shard.GetMerged() {
				l.shards[in] = append(l.shards[in], kind.Shard)
			}
		default:
			l.others = append(l.others, row)
		}
	}
	return l, nil
}

// inForce returns a machine's version, or zero if the layout has none.
func (l *layout) inForce(machine string) uint32 {
	for _, row := range l.others {
		if row.GetMachine().GetName() == machine {
			return row.GetMachine().GetVersion()
		}
	}
	return 0
}

// retire marks the banned nodes as removed, and adds the survivors that had yet to register.
func (l *layout) retire(banned []*sharddpb.Node, survivors []*pb.Inventory) {
	for _, node := range banned {
		if id := base.NodeID(node.GetId()); !l.nodes[id].GetRetired() {
			l.nodes[id] = &pb.NodeRow{Node: node, Retired: true, Removed: true}
		}
	}
	taken := map[string]bool{}
	for _, row := range l.nodes { // unordered: it fills a set
		taken[row.GetNode().GetName()] = taken[row.GetNode().GetName()] || !row.GetRetired()
	}
	for _, s := range survivors {
		if name := s.GetNode().GetName(); l.nodes[idOf(s)] == nil && !taken[name] {
			l.nodes[idOf(s)], taken[name] = &pb.NodeRow{Node: s.GetNode()}, true
		}
	}
}

// endOperations fails those that were running. The shards that they were changing may be gone.
func (l *layout) endOperations(now base.Time) {
	for _, row := range l.others {
		if op := row.GetOperation().GetStatus(); op.GetState() == sharddpb.Operation_STATE_RUNNING {
			op.State, op.Step, op.Ended = sharddpb.Operation_STATE_FAILED, "", int64(now)
			op.Error = "the cluster was recovered from the loss of nodes while it ran; look at the result, and ask again if need be"
		}
	}
}

// settleSpaces drops the spaces that users must not see: one whose name a later one has taken, and
// one that was being restored. It returns the rest in order.
func (l *layout) settleSpaces(replicas map[base.SpaceID][]*replica) (kept []*pb.SpaceRow) {
	named := map[string]bool{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(l.spaces))) {
		row := l.spaces[id]
		opened := len(replicas[id]) > 0 && !slices.ContainsFunc(replicas[id], func(r *replica) bool { return r.GetState().GetLoading() != nil })
		row.Gone = row.GetGone() || row.GetHidden() && !opened || named[row.GetSpace().GetName()]
		row.Hidden = false
		if !row.GetGone() {
			kept, named[row.GetSpace().GetName()] = append(kept, row), true
		}
	}
	slices.Reverse(kept)
	return kept
}

// encode numbers the rows from one, with shards in place of the old ones.
func (l *layout) encode(shards []*pb.ShardRow) (*pb.Layout, error) {
	rows := []*pb.Row{{Kind: &pb.Row_Counters{Counters: l.counters}}}
	for _, id := range slices.Sorted(maps.Keys(l.nodes)) {
		rows = append(rows, &pb.Row{Kind: &pb.Row_Node{Node: l.nodes[id]}})
	}
	for _, id := range slices.Sorted(maps.Keys(l.spaces)) {
		rows = append(rows, &pb.Row{Kind: &pb.Row_Space{Space: l.spaces[id]}})
	}
	for _, shard := range shards {
		rows = append(rows, &pb.Row{Kind: &pb.Row_Shard{Shard: shard}})
	}
	whole := &pb.Layout{}
	var failure error
	for _, row := range append(rows, l.others...) {
		whole.Version++
		row.Version = whole.GetVersion()
		encoded, err := row.MarshalVT()
		whole.Rows, failure = append(whole.Rows, encoded), cmp.Or(failure, err)
	}
	return whole, failure
}
