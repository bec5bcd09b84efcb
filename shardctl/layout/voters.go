package layout

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// The controller has SmallQuorum voters, or largeQuorum once there are that many nodes, unless only the
// smaller number can be placed so as to outlast the loss of any zone.
const (
	SmallQuorum = 3
	largeQuorum = 5
)

// VotersFor returns how many voters the controller should have among these nodes.
func VotersFor(nodes map[base.NodeID]*pb.NodeRow) int {
	inService, zones := 0, ZoneSizes{}
	for _, row := range nodes { // unordered: it only counts
		if !row.GetRetired() && row.GetDrain() != pb.NodeRow_DRAIN_ALL {
			inService++
			zones[ZoneOf(row.GetNode())]++
		}
	}
	switch {
	case inService < largeQuorum:
		return min(inService, SmallQuorum)
	case zones.CanSpread(SmallQuorum) && !zones.CanSpread(largeQuorum):
		return SmallQuorum
	default:
		return largeQuorum
	}
}

// VotersWanted returns how many voters the controller should have.
func (l *Layout) VotersWanted() int { return VotersFor(l.Nodes) }

// VotersSettled reports whether the controller has the voters that the number of nodes calls for.
func (l *Layout) VotersSettled() bool {
	s := l.Shards[base.ControllerGroup]
	if s == nil || len(l.Members) == 0 || !s.Config.Settled() ||
		l.Operations.HolderOf(s.Group, s.Space.ID).Kind() == KindMove {
		return false
	}
	return len(s.Config.Voters) >= l.VotersWanted() && !slices.ContainsFunc(NodesOf(s.Config.Voters), l.Retired)
}
