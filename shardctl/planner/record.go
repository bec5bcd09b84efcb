package planner

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// budget is how many more actions the round may have.
func (r *round) budget() int { return r.limits.ActionsPerRound - r.actions.Len() }

func (r *round) canReceive(n nodeIndex) bool { return r.nodes[n].arriving < r.limits.MovesPerNode }

// canRelease does not bound a silent node, which does none of the work.
func (r *round) canRelease(n nodeIndex) bool {
	return r.nodes[n].Health != Live || r.nodes[n].departing < r.limits.MovesPerNode
}

// book takes the slots and the disk space for a replica's move. Either node may be nobody. The room
// that it leaves behind is not counted on, since a disk gives that back only later.
func (r *round) book(s *Shard, from, to nodeIndex) {
	if from != nobody {
		r.nodes[from].departing++
	}
	if to != nobody {
		r.nodes[to].arriving++
		r.nodes[to].room -= float64(s.Bytes + s.ChangeBytes)
	}
}

// shift changes one voter of s in the round's layout. Either node may be nobody.
func (r *round) shift(s *shard, from, to nodeIndex) {
	r.book(s.Shard, from, to)
	r.countReplica(s, from, -1)
	r.countReplica(s, to, 1)
	s.voters = slices.DeleteFunc(s.voters, func(v nodeIndex) bool { return v == from })
	if to != nobody {
		s.voters = append(s.voters, to)
	}
}

func (r *round) setLeader(s *shard, to nodeIndex) {
	r.countLeader(s, s.leader, -1)
	r.countLeader(s, to, 1)
	s.leader = to
}

func (r *round) move(s *shard, from, to nodeIndex, why Reason) {
	r.shift(s, from, to)
	m := Move{Shard: s.ID, Voters: r.ids(s.voters), From: r.id(from), To: r.id(to), Reason: why}
	if from != nobody && from == s.leader {
		next := r.successor(s)
		if next == nobody {
			// Somebody has to lead, and a move always leaves a live majority.
			next = s.voters[slices.IndexFunc(s.voters, func(v nodeIndex) bool { return r.nodes[v].Health == Live })]
		}
		r.setLeader(s, next)
		m.Leader = r.id(next)
	}
	s.taken = true
	r.actions.Moves = append(r.actions.Moves, m)
}

func (r *round) transfer(s *shard, to nodeIndex, why Reason) {
	r.actions.Transfers = append(r.actions.Transfers, Transfer{Shard: s.ID, From: r.id(s.leader), To: r.id(to), Reason: why})
	r.setLeader(s, to)
	s.taken = true
}

// unhindered is the absence of an Obstacle.
const unhindered Obstacle = 0

// hold notes that s is held back, unless it is unhindered.
func (r *round) hold(s *shard, o Obstacle, why Reason) {
	if o == unhindered {
		return
	}
	for i := range r.actions.Holds {
		if h := &r.actions.Holds[i]; h.Obstacle == o && h.Reason == why {
			h.Shards++
			return
		}
	}
	r.actions.Holds = append(r.actions.Holds, Hold{Obstacle: o, Reason: why, Shards: 1, Shard: s.ID})
}

func (r *round) id(n nodeIndex) base.NodeID {
	if n == nobody {
		return 0
	}
	return r.nodes[n].ID
}

func (r *round) ids(nodes []nodeIndex) []base.NodeID {
	ids := make([]base.NodeID, len(nodes))
	for i, n := range nodes {
		ids[i] = r.id(n)
	}
	return ids
}
