package planner

import (
	"fmt"
	"math"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// nodeIndex is a place in round.nodes.
type nodeIndex int32

const nobody nodeIndex = -1

// round is the layout as it will be once running operations and the actions so far are done.
type round struct {
	limits  Limits
	actions Actions

	nodes  []node
	byID   map[base.NodeID]nodeIndex
	spaces []space
	// shards are in order of space, then key.
	shards []shard
	// pools is how many different ones the nodes have.
	pools int

	replicas, leaders tally

	balancerOff, mostDead bool
	// waits counts the shards that found no free slot.
	waits int
}

type node struct {
	Node
	zone int
	// pool is the same for nodes of one zone with the same machines, which can stand in for each other.
	pool int
	// room is the bytes that it can still take. It is negative if it cannot take even an empty shard.
	room float64
	// arriving and departing count the replicas that are on their way.
	arriving, departing int
	inUse               bool
}

// serves reports whether n should have its share of replicas.
func (n *node) serves() bool { return n.Health == Live && !n.Leaving && n.Drain != DrainAll }

// leads reports whether n may be given a leadership.
func (n *node) leads() bool { return n.serves() && n.Drain == NoDrain && !n.DiskFull && !n.ClockOff }

type space struct {
	*Space
	// runsOn says by node whether the machine is registered.
	runsOn []bool
	// shards is this space's part of round.shards.
	shards []shard
}

type shard struct {
	*Shard
	voters []nodeIndex
	leader nodeIndex
	space  int32
	// taken is set once an operation or an action has the shard.
	taken bool
}

func newRound(c *Cluster, limits Limits) *round {
	r := &round{limits: limits, balancerOff: c.BalancerOff, byID: make(map[base.NodeID]nodeIndex, len(c.Nodes))}
	for _, n := range c.Nodes {
		r.addNode(n)
	}
	r.readShards(c.Spaces)
	r.groupNodes()
	r.findMachines()
	r.replicas, r.leaders = r.newTally(), r.newTally()
	for i := range r.shards {
		s := &r.shards[i]
		for _, v := range s.voters {
			r.countReplica(s, v, 1)
		}
		r.countLeader(s, s.leader, 1)
	}
	r.mostDead = r.mostNodesDead()
	return r
}

func (r *round) addNode(n Node) nodeIndex {
	room := math.Inf(1)
	if n.DiskFull {
		room = -1
	} else if n.DiskFree > 0 {
		room = float64(n.DiskFree) - float64(r.limits.DiskReserve)
	}
	at := nodeIndex(len(r.nodes))
	r.nodes = append(r.nodes, node{Node: n, room: room})
	r.byID[n.ID] = at
	return at
}

func (r *round) indexOf(id base.NodeID) nodeIndex {
	if at, ok := r.byID[id]; ok {
		return at
	}
	return r.addNode(Node{ID: id, Health: Retired})
}

func (r *round) readShards(spaces []Space) {
	shards, replicas := 0, 0
	for i := range spaces {
		shards += len(spaces[i].Shards)
		replicas += len(spaces[i].Shards) * min(max(spaces[i].Replicas, 1), base.MaxReplicas)
	}
	r.shards = make([]shard, 0, shards)
	voters := make([]nodeIndex, 0, replicas) // one allocation for all shards' voters
	for i := range spaces {
		first := len(r.shards)
		for j := range spaces[i].Shards {
			in := &spaces[i].Shards[j]
			s := shard{Shard: in, leader: nobody, space: int32(i), taken: in.Busy}
			ids, leader := in.Voters, in.Leader
			if in.Busy && len(in.Target) > 0 {
				ids = in.Target
				r.bookRunning(in)
			}
			if in.Busy && in.TargetLeader != 0 {
				leader = in.TargetLeader
			}
			for _, id := range ids {
				v := r.indexOf(id)
				voters = append(voters, v)
				r.nodes[v].inUse = true
				if id == leader && r.nodes[v].Health == Live {
					s.leader = v
				}
			}
			s.voters = slices.Clip(voters[len(voters)-len(ids):])
			r.shards = append(r.shards, s)
		}
		r.spaces = append(r.spaces, space{Space: &spaces[i], shards: r.shards[first:]})
	}
}

// bookRunning counts a running move against its nodes' slots and disks.
func (r *round) bookRunning(s *Shard) {
	for _, id := range s.Target {
		if !slices.Contains(s.Voters, id) {
			r.book(s, nobody, r.indexOf(id))
		}
	}
	for _, id := range s.Voters {
		if !slices.Contains(s.Target, id) {
			r.book(s, r.indexOf(id), nobody)
		}
	}
}

func (r *round) groupNodes() {
	zones, pools := map[string]int{}, map[string]int{}
	number := func(known map[string]int, name string) int {
		if _, ok := known[name]; !ok {
			known[name] = len(known)
		}
		return known[name]
	}
	for i := range r.nodes {
		n := &r.nodes[i]
		n.zone = number(zones, n.Zone)
		n.pool = number(pools, fmt.Sprintf("%d %q", n.zone, slices.Sorted(slices.Values(n.Machines))))
	}
	r.pools = len(pools)
}

func (r *round) findMachines() {
	for i := range r.spaces {
		sp := &r.spaces[i]
		sp.runsOn = make([]bool, len(r.nodes))
		for n := range r.nodes {
			sp.runsOn[n] = sp.ID == base.ControllerSpace || slices.Contains(r.nodes[n].Machines, sp.Machine)
		}
	}
}

// mostNodesDead leaves out silent nodes that hold nothing. Otherwise hosts that were lost one by
// one, and repaired each time, would add up to a majority.
func (r *round) mostNodesDead() bool {
	live, silent := 0, 0
	for i := range r.nodes {
		switch n := &r.nodes[i]; {
		case n.Health == Live:
			live++
		case n.Health != Retired && n.inUse:
			silent++
		}
	}
	return silent > live
}

// free reports whether s can be given an action.
func (s *shard) free() bool { return !s.taken && s.leader != nobody }

// ofUser reports whether s is not the controller's.
func (r *round) ofUser(s *shard) bool { return r.spaces[s.space].ID != base.ControllerSpace }

// hasMajority reports whether most of s's voters, leaving out without, are live.
func (r *round) hasMajority(s *shard, without nodeIndex) bool {
	return r.margin(s, without) > 0
}

// margin is s's live voters less its silent ones, leaving out without.
func (r *round) margin(s *shard, without nodeIndex) int {
	margin := 0
	for _, v := range s.voters {
		switch {
		case v == without:
		case r.nodes[v].Health == Live:
			margin++
		default:
			margin--
		}
	}
	return margin
}

// steady reports whether all of s's voters are live and staying, so that it can afford a change
// that is not needed.
func (r *round) steady(s *shard) bool {
	return !slices.ContainsFunc(s.voters, func(v nodeIndex) bool { return !r.nodes[v].serves() })
}

// crowding is how many of s's voters, leaving out without, are in a zone.
func (r *round) crowding(s *shard, zone int, without nodeIndex) int {
	count := 0
	for _, v := range s.voters {
		if v != without && r.nodes[v].zone == zone {
			count++
		}
	}
	return count
}
