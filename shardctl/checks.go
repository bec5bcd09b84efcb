package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/words"
)

// idleShard returns a shard that no operation holds. If an automatic one does, it is asked to give
// way, and the refusal is one that the caller retries.
func idleShard(e *env, d *layout.Draft, group base.GroupID) (*layout.Shard, *refusal.Error) {
	s, refused := e.Layout.FindShard(group)
	if refused != nil {
		return nil, refused
	}
	switch op := e.Layout.Operations.HolderOf(group, s.Space.ID); {
	case op.GetAutomatic():
		if !d.DryRun {
			e.balancer.reserve(s.Group)
			e.wake()
		}
		return nil, refusal.New(refusal.Busy, "the balancer is working on shard %d, in operation %d (%s); try again shortly",
			group, op.ID(), op.GetStatus().GetPlan())
	case op.Exists():
		return nil, refusal.New(refusal.Conflict, "shard %d is busy with operation %d (%s); "+
			"wait for it with \"shardctl ops wait %d\"",
			group, op.ID(), op.GetStatus().GetPlan(), op.ID())
	}
	return s, nil
}

func checkSpaceName(name string) *refusal.Error {
	switch {
	case name == "":
		return refusal.New(refusal.Invalid, "a space needs a name")
	case len(name) > base.MaxNameBytes:
		return refusal.New(refusal.Invalid, "the space's name has %d bytes, and the limit is %d",
			len(name), base.MaxNameBytes)
	case !base.IsSpaceName(name):
		return refusal.New(refusal.Invalid, "%s cannot name a space: use ASCII letters, digits, '-', '_' and '.', "+
			"and do not start with '_' or '-'", words.Quote(name))
	}
	return nil
}

// whyWhole refuses to have an FSM's shard split or merged, as verb says.
func whyWhole(s *layout.Shard, verb string) *refusal.Error {
	return refusal.New(refusal.Invalid, "shard %d cannot be %s: machine %q is an FSM, "+
		"whose state is one whole that only it can read; "+
		"such a space keeps the shards that --hash or --split-at gave it", s.Group, verb, s.Space.Machine)
}
