package shardctl

import (
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/planner"
)

// survey describes the cluster to the planner. It walks every shard.
type survey struct {
	*Controller
	cluster planner.Cluster
	// expires is when time alone will next change what the planner could decide.
	expires tick

	// holders and creating say what running operations hold.
	holders  map[base.GroupID]operation
	creating map[base.SpaceID]bool
}

// newSurvey takes the nodes' rows as they are, or as a request would leave them.
func (c *Controller) newSurvey(nodes map[base.NodeID]*pb.NodeRow) *survey {
	v := &survey{Controller: c, expires: c.ticks + c.timeouts(replanTimeouts), holders: map[base.GroupID]operation{}, creating: map[base.SpaceID]bool{}}
	on, _ := c.balancerSettings(c.layout.balancer)
	v.cluster.BalancerOff = !on
	for _, op := range c.layout.operations.running {
		v.holders[op.shard()], v.holders[op.right()] = op, op
		if op.kind() == kindCreate {
			v.creating[op.space()] = true
		}
		for _, id := range op.GetSpaces() {
			v.creating[base.SpaceID(id)] = true
		}
	}
	inService := 0
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		v.addNode(id, nodes[id])
		if !nodes[id].GetRetired() && nodes[id].GetDrain() != pb.NodeRow_DRAIN_ALL {
			inService++
		}
	}
	if own := c.layout.shards[base.ControllerGroup]; own != nil {
		in := planner.Space{ID: own.Space.ID, Machine: machineName, Replicas: votersFor(inService)}
		in.Shards = []planner.Shard{v.describe(own, &in)}
		v.cluster.Spaces = append(v.cluster.Spaces, in)
	}
	for _, in := range c.layout.userSpaces() {
		v.addSpace(in)
	}
	return v
}

func (v *survey) addNode(id base.NodeID, row *pb.NodeRow) {
	node := planner.Node{
		ID: id, Zone: row.GetNode().GetZone(), Machines: v.layout.runnable(row.GetNode()),
		Health: v.health(id), Replacement: base.NodeID(row.GetReplacement()), Leaving: v.host.Leaving(id),
		DiskFree: v.peers.disks[id].free, DiskFull: v.peers.disks[id].full, ClockOff: v.peers.clockOff[id],
	}
	switch row.GetDrain() {
	case pb.NodeRow_DRAIN_LEADERS:
		node.Drain = planner.DrainLeaders
	case pb.NodeRow_DRAIN_ALL:
		node.Drain = planner.DrainAll
	}
	v.cluster.Nodes = append(v.cluster.Nodes, node)
}

func (v *survey) addSpace(in *space) {
	listed := v.thresholds(in.row)
	listed.ID, listed.Machine, listed.Replicas = in.ID, in.Machine, in.replicas
	listed.Shards = make([]planner.Shard, 0, in.shards.Len())
	fenced := false
	for s := range in.from("") {
		described := v.describe(s, &listed)
		// A merge that failed backs off under its left shard.
		described.FixedStart, fenced = s.fixedStart || fenced, described.Indivisible
		listed.Shards = append(listed.Shards, described)
	}
	v.cluster.Spaces = append(v.cluster.Spaces, listed)
}

func (v *survey) describe(s *shard, in *planner.Space) planner.Shard {
	w, limits, op := v.watch(s.Group), &v.opts.Balancing.Limits, v.holders[s.Group]
	if w.epoch != s.Epoch {
		w.epoch, w.resized, w.hot = s.Epoch, v.ticks, streak{}
	}
	leader := v.leaderOf(s)
	// The figures of a report from before a split or a merge are another span's.
	known := leader != 0 && base.Epoch(w.report.GetShard().GetEpoch()) == s.Epoch
	w.bytes, w.rate = w.report.GetBytes(), 0
	if known {
		w.rate = rateOf(w.report)
		w.hot.note(in.Hot(w.rate), v.ticks)
		w.cold.note(in.Cold(w.rate), v.ticks)
	}
	described := planner.Shard{
		ID: s.Group, Voters: nodesOf(s.Config.Voters), Leader: leader,
		Bytes: w.bytes, Measured: known && w.report.GetMeasured(), Rate: w.rate, HotKey: known && w.report.HotKey != nil,
		Indivisible: v.before(w.resizing.until),
		Pinned:      s.pinned || v.before(w.vetoed) || (v.before(w.spared) && len(s.Config.Voters) == in.Replicas),
		Busy:        v.before(max(w.claimed, w.moving.until)) || op.exists() || v.creating[s.Space.ID] || !s.Config.Settled() || w.newest.Newer(s.Descriptor),
		SinceResize: v.duration(v.ticks - w.resized),
		SinceMove:   planner.Never,
		HotFor:      v.lasted(w.hot, limits.SplitAfter),
		ColdFor:     v.lasted(w.cold, limits.MergeAfter),
	}
	if w.moved != 0 {
		described.SinceMove = v.since(w.moved, limits.MoveCooldown)
	}
	// The planner merges again soon after a merge, so a young span is watched closely.
	if w.cold.holds && described.SinceResize < limits.MergeAfter && s.Epoch != firstEpoch {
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
