package shardctl

import (
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/planner"
)

// survey describes the cluster to the planner. It walks every shard.
type survey struct {
	*balancer
	cluster planner.Cluster
	// expires is when time alone will next change what the planner could decide.
	expires tick

	// holders and creating say what running operations hold.
	holders  map[base.GroupID]operation
	creating map[base.SpaceID]bool
}

// newSurvey takes the nodes' rows as they are, or as a request would leave them.
func (b *balancer) newSurvey(nodes map[base.NodeID]*pb.NodeRow) *survey {
	v := &survey{balancer: b, expires: b.ticks + b.timeouts(replanTimeouts), holders: map[base.GroupID]operation{}, creating: map[base.SpaceID]bool{}}
	v.cluster.BalancerOff = !b.settings.balancerOn(b.layout.balancer)
	for _, op := range b.layout.operations.running {
		v.holders[op.shard()], v.holders[op.right()] = op, op
		if op.kind() == kindCreate {
			v.creating[op.space()] = true
		}
		for _, id := range op.GetSpaces() {
			v.creating[base.SpaceID(id)] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		v.addNode(id, nodes[id])
	}
	if own := b.layout.shards[base.ControllerGroup]; own != nil {
		in := planner.Space{ID: own.Space.ID, Machine: machineName, Replicas: votersFor(nodes)}
		in.Shards = []planner.Shard{v.describe(own, &in)}
		v.cluster.Spaces = append(v.cluster.Spaces, in)
	}
	for _, in := range b.layout.userSpaces() {
		v.addSpace(in)
	}
	return v
}

func (v *survey) addNode(id base.NodeID, row *pb.NodeRow) {
	said := v.peers.condition(id)
	node := planner.Node{
		ID: id, Zone: string(zoneOf(row.GetNode())), Machines: v.layout.runnable(row.GetNode()),
		Health: v.health(id), Replacement: base.NodeID(row.GetReplacement()), Leaving: v.Leaving(id),
		DiskFree: said.diskFree, DiskFull: said.diskFull, ClockOff: said.clockOff, OnProbation: id == v.layout.probation(),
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

func (v *survey) addSpace(in *space) {
	listed := v.settings.thresholds(in.row)
	listed.ID, listed.Machine, listed.Replicas = in.ID, in.Machine, in.replicas
	listed.Shards = make([]planner.Shard, 0, in.shardCount())
	fenced := false
	var left *shard
	for s := range in.from("") {
		described := v.describe(s, &listed)
		// A merge that failed backs off under its left shard.
		described.FixedStart, fenced = s.fixedStart || fenced, described.Indivisible
		if left != nil && v.timesApart(left, s) {
			described.FixedStart = true
		}
		left = s
		listed.Shards = append(listed.Shards, described)
	}
	v.cluster.Spaces = append(v.cluster.Spaces, listed)
}

func (v *survey) describe(s *shard, in *planner.Space) planner.Shard {
	t, limits, op := v.history(s.Group), &v.settings.Limits, v.holders[s.Group]
	if t.epoch != s.Epoch {
		t.epoch, t.resized, t.hot = s.Epoch, v.ticks, streak{}
	}
	leader, report := v.leaderOf(s), v.reportOf(s)
	// The size and rate in a report from before a split or a merge are another span's.
	known := leader != 0 && base.Epoch(report.GetShard().GetEpoch()) == s.Epoch
	t.bytes, t.rate = report.GetBytes(), 0
	if known {
		t.rate = rateOf(report)
		t.hot.note(in.Hot(t.rate), v.ticks)
		t.cold.note(in.Cold(t.rate), v.ticks)
	}
	described := planner.Shard{
		ID: s.Group, Voters: nodesOf(s.Config.Voters), Leader: leader,
		Bytes: t.bytes, Measured: known && report.GetMeasured(), Rate: t.rate, HotKey: known && report.HotKey != nil,
		Indivisible: v.before(t.resizing.until),
		Pinned:      s.pinned || v.before(t.keepNodesUntil) || (v.before(t.keepLeaderUntil) && len(s.Config.Voters) == in.Replicas),
		Busy:        v.before(max(t.reservedUntil, t.moving.until)) || op.exists() || v.creating[s.Space.ID] || !s.Config.Settled() || v.newest(s.Group).Newer(s.Descriptor),
		SinceResize: v.duration(v.ticks - t.resized),
		SinceMove:   planner.Never,
		HotFor:      v.lasted(t.hot, limits.SplitAfter),
		ColdFor:     v.lasted(t.cold, limits.MergeAfter),
	}
	if t.moved != 0 {
		described.SinceMove = v.since(t.moved, limits.MoveCooldown)
	}
	// The planner merges again soon after a merge, so a young span is watched closely.
	if t.cold.holds && described.SinceResize < limits.MergeAfter && s.Epoch != firstEpoch {
		v.before(v.ticks + 1)
	}
	if op.exists() && op.GetUndoing() == "" {
		described.TargetLeader = base.NodeID(op.GetLeader())
		if len(op.GetVoters()) > 0 {
			described.Target = convertIDs[base.NodeID](op.GetVoters())
		}
	}
	return described
}

// before reports whether a deadline is still to come. If so, the survey holds no longer than that.
func (v *survey) before(deadline tick) bool {
	if v.ticks >= deadline {
		return false
	}
	v.expires = min(v.expires, deadline)
	return true
}

// since returns how long ago then was. The survey holds only until that reaches limit.
func (v *survey) since(then tick, limit time.Duration) time.Duration {
	v.before(then + v.ticksIn(limit))
	return v.duration(v.ticks - then)
}

func (v *survey) lasted(s streak, limit time.Duration) time.Duration {
	if !s.holds {
		return 0
	}
	return v.since(s.since, limit)
}
