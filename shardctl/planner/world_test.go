package planner

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
)

const (
	mib       = 1 << 20
	userSpace = base.ControllerSpace + 1
)

func nodeIn(id base.NodeID, zone string) Node {
	return Node{ID: id, Zone: zone, Machines: []string{"kv"}}
}

// nodesIn numbers one node for each zone given, from 1.
func nodesIn(zones ...string) []Node {
	var nodes []Node
	for i, zone := range zones {
		nodes = append(nodes, nodeIn(base.NodeID(i+1), zone))
	}
	return nodes
}

func plainNodes(n int) []Node { return nodesIn(make([]string, n)...) }

// shardOn is an empty shard that is led by its first voter and waits for no cool-down.
func shardOn(id base.GroupID, voters ...base.NodeID) Shard {
	return Shard{ID: id, Voters: voters, Leader: voters[0], Measured: true, SinceResize: Never, SinceMove: Never}
}

// world stands in for the controller and the nodes: it carries out plans.
type world struct {
	tb testing.TB
	Cluster
	limits Limits
	nextID base.GroupID
	// lag, if set, leaves about half of the running moves unfinished in each round.
	lag *rand.Rand
	// inspect, if set, sees each plan before it is carried out.
	inspect func(*Actions)

	moves, transfers int
}

func newWorld(tb testing.TB, nodes []Node) *world {
	return &world{tb: tb, Cluster: Cluster{Nodes: nodes}, nextID: base.ControllerGroup + 1}
}

// addSpace adds n empty shards, on the voters that place picks for each.
func (w *world) addSpace(n, replicas int, place func(i int) []base.NodeID) *Space {
	sp := Space{ID: userSpace + base.SpaceID(len(w.Spaces)), Machine: "kv", Replicas: replicas}
	for i := range n {
		sp.Shards = append(sp.Shards, shardOn(w.nextID, place(i)...))
		w.nextID++
	}
	w.Spaces = append(w.Spaces, sp)
	return &w.Spaces[len(w.Spaces)-1]
}

func on(voters ...base.NodeID) func(int) []base.NodeID {
	return func(int) []base.NodeID { return slices.Clone(voters) }
}

// inTurn places three replicas on consecutive nodes out of n.
func inTurn(n int) func(int) []base.NodeID {
	return func(i int) []base.NodeID {
		return []base.NodeID{base.NodeID(i%n + 1), base.NodeID((i+1)%n + 1), base.NodeID((i+2)%n + 1)}
	}
}

func (w *world) node(id base.NodeID) *Node { return &w.Nodes[id-1] }

func (w *world) each(visit func(*Space, *Shard)) {
	for i := range w.Spaces {
		for j := range w.Spaces[i].Shards {
			visit(&w.Spaces[i], &w.Spaces[i].Shards[j])
		}
	}
}

// byID lists the shards at their IDs.
func (w *world) byID() []*Shard {
	shards := make([]*Shard, w.nextID)
	w.each(func(_ *Space, s *Shard) { shards[s.ID] = s })
	return shards
}

// elect gives each shard whose leader is silent a live one, if it has a majority.
func (w *world) elect() {
	w.each(func(_ *Space, s *Shard) {
		live := slices.DeleteFunc(slices.Clone(s.Voters), func(v base.NodeID) bool { return w.node(v).Health != Live })
		if 2*len(live) <= len(s.Voters) {
			s.Leader = 0
		} else if !slices.Contains(live, s.Leader) {
			s.Leader = live[int(s.ID)%len(live)]
		}
	})
}

// step plans one round and carries it out. It reports whether anything was started or still running.
func (w *world) step() bool {
	actions := Plan(&w.Cluster, w.limits)
	if w.inspect != nil {
		w.inspect(&actions)
	}
	return w.carryOut(&actions)
}

func (w *world) carryOut(a *Actions) (active bool) {
	shards := w.byID()
	for _, m := range a.Moves {
		s := shards[m.Shard]
		s.Busy, s.Target, s.TargetLeader = true, m.Voters, m.Leader
	}
	for _, t := range a.Transfers {
		shards[t.Shard].Leader = t.To
	}
	w.moves += len(a.Moves)
	w.transfers += len(a.Transfers)
	w.each(func(_ *Space, s *Shard) {
		active = active || s.Busy
		if s.Busy && (w.lag == nil || w.lag.IntN(2) == 0) {
			if s.TargetLeader != 0 {
				s.Leader = s.TargetLeader
			}
			s.Voters, s.Busy, s.Target, s.TargetLeader = s.Target, false, nil, 0
		}
	})
	if len(a.Splits)+len(a.Merges) > 0 {
		w.resize(a)
	}
	return active || a.Len() > 0
}

// resize lets every cool-down pass at once, so that only the thresholds keep shards still.
func (w *world) resize(a *Actions) {
	for i := range w.Spaces {
		var shards []Shard
		for _, s := range w.Spaces[i].Shards {
			switch {
			case slices.ContainsFunc(a.Splits, func(x Split) bool { return x.Shard == s.ID }):
				right := s
				right.ID, right.FixedStart, right.Bytes, right.Rate = w.nextID, false, s.Bytes/2, s.Rate/2
				s.Bytes, s.Rate = s.Bytes-right.Bytes, s.Rate/2
				w.nextID++
				shards = append(shards, s, right)
			case slices.ContainsFunc(a.Merges, func(x Merge) bool { return x.Right == s.ID }):
				left := &shards[len(shards)-1]
				left.Bytes, left.Rate, left.Pinned = left.Bytes+s.Bytes, left.Rate+s.Rate, left.Pinned || s.Pinned
			default:
				shards = append(shards, s)
			}
		}
		w.Spaces[i].Shards = shards
	}
}

// age makes every shard as hot or cold as it has ever been.
func (w *world) age() {
	w.each(func(_ *Space, s *Shard) { s.HotFor, s.ColdFor = time.Hour, time.Hour })
}

// settle returns how many rounds it took until a plan was empty.
func (w *world) settle(within int) int {
	w.tb.Helper()
	for rounds := range within + 1 {
		if !w.step() {
			return rounds
		}
	}
	w.tb.Fatalf("still acting after %d rounds: %+v", within, Plan(&w.Cluster, w.limits))
	return 0
}

// holding is what a node has of users' shards.
type holding struct{ replicas, bytes, leaders, load float64 }

// holdings is by node ID less one. With no spaces named it covers all of users' spaces.
func (w *world) holdings(spaces ...base.SpaceID) []holding {
	all := make([]holding, len(w.Nodes))
	w.each(func(sp *Space, s *Shard) {
		if sp.ID == base.ControllerSpace || len(spaces) > 0 && !slices.Contains(spaces, sp.ID) {
			return
		}
		voters, leader := outcome(s)
		for _, v := range voters {
			all[v-1].replicas++
			all[v-1].bytes += float64(s.Bytes)
		}
		if leader != 0 {
			all[leader-1].leaders++
			all[leader-1].load += s.Rate
		}
	})
	return all
}

// outcome is where s will be once its operation is done.
func outcome(s *Shard) (voters []base.NodeID, leader base.NodeID) {
	switch {
	case len(s.Target) == 0:
		return s.Voters, s.Leader
	case s.TargetLeader != 0:
		return s.Target, s.TargetLeader
	}
	return s.Target, s.Leader
}

func replicasOf(h holding) float64 { return h.replicas }
func bytesOf(h holding) float64    { return h.bytes }
func leadersOf(h holding) float64  { return h.leaders }
func loadOf(h holding) float64     { return h.load }

// wantEven fails unless each live node is within a fraction of the live nodes' mean.
func (w *world) wantEven(what string, of func(holding) float64, within float64, spaces ...base.SpaceID) {
	w.tb.Helper()
	var levels []float64
	var sum float64
	for i, h := range w.holdings(spaces...) {
		if w.Nodes[i].Health == Live {
			levels, sum = append(levels, of(h)), sum+of(h)
		}
	}
	mean := sum / float64(len(levels))
	if low, high := slices.Min(levels), slices.Max(levels); low < mean*(1-within) || high > mean*(1+within) {
		w.tb.Errorf("%s run from %g to %g, not within %g of %g", what, low, high, within, mean)
	}
}
