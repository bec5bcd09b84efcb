package shardctl

import (
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/planner"
)

// survey describes the cluster to the planner. It walks every shard.
type survey struct {
	*balancer
	cluster planner.Cluster
	// expires is when time alone will next change what the planner could decide.
	expires observe.Tick

	// holders and creating say what running operations hold.
	holders  map[base.GroupID]layout.Operation
	creating map[base.SpaceID]bool
}

// newSurvey takes the nodes' rows as they are, or as a request would leave them.
func (b *balancer) newSurvey(nodes map[base.NodeID]*pb.NodeRow) *survey {
	v := &survey{balancer: b, expires: b.Ticks + b.Timeouts(replanTimeouts), holders: map[base.GroupID]layout.Operation{}, creating: map[base.SpaceID]bool{}}
	v.cluster.BalancerOff = !b.Settings.BalancerOn(b.Layout.Balancer)
	for _, op := range b.Layout.Operations.Running {
		v.holders[op.Shard()], v.holders[op.Right()] = op, op
		if op.Kind() == layout.KindCreate {
			v.creating[op.SpaceID()] = true
		}
		for _, id := range op.GetSpaces() {
			v.creating[base.SpaceID(id)] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		v.addNode(id, nodes[id])
	}
	if own := b.Layout.Shards[base.ControllerGroup]; own != nil {
		in := planner.Space{ID: own.Space.ID, Machine: layout.MachineName, Replicas: layout.VotersFor(nodes)}
		in.Shards = []planner.Shard{v.describe(own, &in)}
		v.cluster.Spaces = append(v.cluster.Spaces, in)
	}
	for _, in := range b.Layout.UserSpaces() {
		v.addSpace(in)
	}
	return v
}

func (v *survey) addNode(id base.NodeID, row *pb.NodeRow) {
	said := v.Peers.Condition(id)
	node := planner.Node{
		ID: id, Zone: string(layout.ZoneOf(row.GetNode())), Machines: v.Layout.Runnable(row.GetNode()),
		Health: v.Health(id), Replacement: base.NodeID(row.GetReplacement()), Leaving: v.Leaving(id),
		DiskFree: said.DiskFree, DiskFull: said.DiskFull, ClockOff: said.ClockOff, OnProbation: id == v.Layout.Probation(),
	}
	switch row.GetDrain() {
	case pb.NodeRow_DRAIN_LEADERS:
		node.Drain = planner.DrainLeaders
	case pb.NodeRow_DRAIN_ALL:
		node.Drain = planner.DrainAll
	}
	if row.GetRetired() && node.Health == planner.Live {
		// A displaced node that runs still votes, until its replicas have moved.
		node.Drain = planner.DrainAll
	}
	v.cluster.Nodes = append(v.cluster.Nodes, node)
}

func (v *survey) addSpace(in *layout.Space) {
	listed := v.Settings.Thresholds(in.Row)
	listed.ID, listed.Machine, listed.Replicas = in.ID, in.Machine, in.Replicas
	listed.Shards = make([]planner.Shard, 0, in.ShardCount())
	fenced := false
	var left *layout.Shard
	for s := range in.From("") {
		described := v.describe(s, &listed)
		// A merge that failed backs off under its left shard.
		described.FixedStart, fenced = s.FixedStart || fenced, described.Indivisible
		if left != nil && v.TimesApart(left, s) {
			described.FixedStart = true
		}
		left = s
		listed.Shards = append(listed.Shards, described)
	}
	v.cluster.Spaces = append(v.cluster.Spaces, listed)
}

func (v *survey) describe(s *layout.Shard, in *planner.Space) planner.Shard {
	t, limits, op := v.history(s.Group), &v.Settings.Limits, v.holders[s.Group]
	if t.epoch != s.Epoch {
		t.epoch, t.resized, t.hot = s.Epoch, v.Ticks, streak{}
	}
	leader, report := v.LeaderOf(s), v.ReportOf(s)
	// The size and rate in a report from before a split or a merge are another span's.
	known := leader != 0 && base.Epoch(report.GetShard().GetEpoch()) == s.Epoch
	t.bytes, t.rate = report.GetBytes(), 0
	if known {
		t.rate = rateOf(report)
		t.hot.note(in.Hot(t.rate), v.Ticks)
		t.cold.note(in.Cold(t.rate), v.Ticks)
	}
	described := planner.Shard{
		ID: s.Group, Voters: layout.NodesOf(s.Config.Voters), Leader: leader,
		Bytes: t.bytes, Measured: known && report.GetMeasured(), Rate: t.rate, HotKey: known && report.HotKey != nil,
		ChangeBytes: report.GetChangeBytes(),
		Indivisible: v.before(t.resizing.until) || t.oneKeyAt != 0 && t.oneKeyAt == base.Index(report.GetCommit()) && !t.hot.holds,
		Pinned: s.Pinned || v.before(t.keepNodesUntil) ||
			(v.before(t.keepLeaderUntil) && len(s.Config.Voters) == in.Replicas),
		Busy: v.before(max(t.reservedUntil, t.moving.until)) || op.Exists() || v.creating[s.Space.ID] ||
			!s.Config.Settled() || v.Newest(s.Group).Newer(s.Descriptor),
		SinceResize: v.Duration(v.Ticks - t.resized),
		SinceMove:   planner.Never,
		HotFor:      v.lasted(t.hot, limits.SplitAfter),
		ColdFor:     v.lasted(t.cold, limits.MergeAfter),
	}
	if t.moved != 0 {
		described.SinceMove = v.since(t.moved, limits.MoveCooldown)
	}
	// The planner merges again soon after a merge, so a young span is watched closely.
	if t.cold.holds && described.SinceResize < limits.MergeAfter && s.Epoch != layout.FirstEpoch {
		v.before(v.Ticks + 1)
	}
	if op.Exists() && op.GetUndoing() == "" {
		described.TargetLeader = base.NodeID(op.GetLeader())
		if len(op.GetVoters()) > 0 {
			described.Target = layout.ConvertIDs[base.NodeID](op.GetVoters())
		}
	}
	return described
}

// before reports whether a deadline is still to come. If so, the survey holds no longer than that.
func (v *survey) before(deadline observe.Tick) bool {
	if v.Ticks >= deadline {
		return false
	}
	v.expires = min(v.expires, deadline)
	return true
}

// since returns how long ago then was. The survey holds only until that reaches limit.
func (v *survey) since(then observe.Tick, limit time.Duration) time.Duration {
	v.before(then + v.TicksIn(limit))
	return v.Duration(v.Ticks - then)
}

func (v *survey) lasted(s streak, limit time.Duration) time.Duration {
	if !s.holds {
		return 0
	}
	return v.since(s.since, limit)
}
