package planner

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

func (r *round) split() {
	for i := range r.shards {
		s := &r.shards[i]
		sp := &r.spaces[s.space]
		if !s.free() || !r.ofUser(s) {
			continue
		}
		big := sp.SplitBytes > 0 && s.Measured && s.Bytes > sp.SplitBytes
		hot := sp.Hot(s.Rate) && min(s.HotFor, s.SinceResize) >= r.limits.SplitAfter
		if hot && s.HotKey {
			r.hold(s, SingleHotKey, TooHot)
			hot = false
		}
		if !big && !hot || s.Indivisible || r.budget() <= 0 || !r.hasMajority(s, nobody) {
			continue
		}
		why := TooHot
		if big {
			why = TooBig
		}
		s.taken = true
		r.actions.Splits = append(r.actions.Splits, Split{Shard: s.ID, Reason: why})
	}
}

// merge pairs shards off from the left, so that a run of empty ones halves in each round.
func (r *round) merge() {
	for i := range r.spaces {
		sp := &r.spaces[i]
		if sp.ID == base.ControllerSpace {
			continue
		}
		// Whatever the settings, a merged shard must double before it is split, and half of a shard
		// that was too big is too big to merge.
		limit := sp.MergeBytes
		if sp.SplitBytes > 0 {
			limit = min(limit, (sp.SplitBytes+1)/2)
		}
		for j := 1; j < len(sp.shards) && r.budget() > 0; j++ {
			left, right := &sp.shards[j-1], &sp.shards[j]
			if !right.FixedStart && left.Bytes+right.Bytes < limit && r.dormant(left) && r.dormant(right) && r.bringTo(right, left) {
				left.taken, right.taken = true, true
				r.actions.Merges = append(r.actions.Merges, Merge{Left: left.ID, Right: right.ID, Voters: r.ids(left.voters), Reason: SmallAndCold})
			}
		}
	}
}

// dormant reports whether s is quiet and sound enough to merge. A merge needs every replica.
func (r *round) dormant(s *shard) bool {
	return s.free() && s.Measured && r.spaces[s.space].Cold(s.Rate) &&
		s.ColdFor >= r.limits.MergeAfter && s.SinceResize >= r.limits.MergeAfter/10 && r.steady(s)
}

// bringTo books the move of right to left's nodes, if it may be made now.
func (r *round) bringTo(right, left *shard) bool {
	// Keys must not lose replicas to a neighbour that is short of them, nor come under a pin that keeps them short.
	short := len(left.voters) < r.spaces[left.space].Replicas
	if short && (len(left.voters) < len(right.voters) || left.Pinned != right.Pinned) {
		return false
	}
	gained, given := without(left.voters, right.voters), without(right.voters, left.voters)
	if len(gained)+len(given) == 0 {
		return true
	}
	// A pin keeps its shard's nodes, zones and count as they are, and must not spread to more keys by
	// a move that nobody asked for.
	if right.Pinned || left.Pinned ||
		slices.ContainsFunc(gained, func(n nodeIndex) bool { return r.obstacleAt(right, n) != unhindered || !r.canReceive(n) }) ||
		slices.ContainsFunc(given, func(n nodeIndex) bool { return !r.canRelease(n) }) {
		return false
	}
	for _, n := range given {
		r.shift(right, n, nobody)
	}
	for _, n := range gained {
		r.shift(right, nobody, n)
	}
	r.setLeader(right, left.leader)
	return true
}

func without(nodes, others []nodeIndex) []nodeIndex {
	return slices.DeleteFunc(slices.Clone(nodes), func(n nodeIndex) bool { return slices.Contains(others, n) })
}
