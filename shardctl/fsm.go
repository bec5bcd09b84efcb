package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// isFSM reports whether some node has a machine as an FSM.
func (l *layout) isFSM(machine string) bool {
	return slices.ContainsFunc(l.members, func(node *sharddpb.Node) bool { return slices.Contains(node.GetFsms(), machine) })
}

// whyWhole refuses to have an FSM's shard split or merged, as verb says.
func whyWhole(s *shard, verb string) *refusal.Error {
	return refusal.New(refusal.Invalid, "shard %d cannot be %s: machine %q is an FSM, whose state is one whole that only it can read; "+
		"such a space keeps the shards that --hash or --split-at gave it", s.Group, verb, s.Space.Machine)
}
