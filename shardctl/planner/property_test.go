package planner

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
)

var seedScale = flag.Int("seed-scale", 1, "run this many times the usual number of seeds")

func forSeeds(t *testing.T, seeds int, test func(*testing.T, *rand.Rand)) {
	for seed := range seeds * *seedScale {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("replay: go test ./shardctl/planner -run '^%s$' -seed-scale %d", t.Name(), *seedScale)
				}
			}()
			test(t, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

// randomWorld is a lopsided cluster with a little of everything wrong with it.
func randomWorld(t *testing.T, rng *rand.Rand) *world {
	oneIn := func(n int) bool { return rng.IntN(n) == 0 }
	size, zones := 3+rng.IntN(10), 1+rng.IntN(4)
	w := newWorld(t, plainNodes(size))
	for i := range w.Nodes {
		n := &w.Nodes[i]
		n.Zone, n.Leaving, n.DiskFull = fmt.Sprint(rng.IntN(zones)), oneIn(30), oneIn(30)
		if !oneIn(4) {
			n.Machines = append(n.Machines, "lock")
		}
		if oneIn(5) {
			n.Health = Health(1 + rng.IntN(3))
		}
		if oneIn(6) {
			n.Drain, n.Replacement = Drain(1+rng.IntN(2)), base.NodeID(rng.IntN(size+1))
		}
		if oneIn(8) {
			n.DiskFree = (1 + rng.Uint64N(1000)) * mib
		}
	}
	for i := range 2 + rng.IntN(4) {
		shards, used := 1+rng.IntN(30), 3+rng.IntN(size-2)
		if i == 0 {
			shards = 1
		}
		sp := w.addSpace(shards, []int{1, 2, 3, 3, 3, 5}[rng.IntN(6)], func(int) (voters []base.NodeID) {
			for _, n := range rng.Perm(used)[:min(used, []int{1, 3, 3, 3, 4, 5}[rng.IntN(6)])] {
				voters = append(voters, base.NodeID(n+1))
			}
			return voters
		})
		if i == 0 {
			sp.ID = base.ControllerSpace
		} else if oneIn(3) {
			sp.Machine = "lock"
		}
	}
	w.each(func(_ *Space, s *Shard) {
		s.Bytes, s.Rate = uint64(math.Pow(rng.Float64(), 3)*500*mib), math.Floor(math.Pow(rng.Float64(), 6)*5000)
		s.Pinned, s.FixedStart, s.HotKey = oneIn(15), oneIn(10), oneIn(10)
	})
	w.elect()
	w.BalancerOff = oneIn(12)
	w.limits = Limits{MovesPerNode: 1 + rng.IntN(6), ActionsPerRound: 2 + rng.IntN(60)}.withDefaults()
	if oneIn(2) {
		w.lag = rng
	}
	return w
}

func (w *world) serves(id base.NodeID) bool {
	n := w.node(id)
	return n.Health == Live && !n.Leaving && n.Drain != DrainAll
}

func (w *world) majority(voters []base.NodeID) bool {
	live := 0
	for _, v := range voters {
		if w.node(v).Health == Live {
			live++
		}
	}
	return 2*live > len(voters)
}

func (w *world) mayHost(sp *Space, id base.NodeID) bool {
	return w.serves(id) && !w.node(id).DiskFull && (sp.ID == base.ControllerSpace || slices.Contains(w.node(id).Machines, sp.Machine))
}

// checkRules fails if a plan breaks a rule that holds whatever the goal.
func (w *world) checkRules(a *Actions) {
	must := func(ok bool, rule string, action any) {
		if !ok {
			w.tb.Fatalf("%s: %+v", rule, action)
		}
	}
	must(a.Len() <= w.limits.ActionsPerRound, "too many actions", a.Len())
	shards, spaceOf := w.byID(), map[base.GroupID]*Space{}
	arriving, departing, arrivingBytes := map[base.NodeID]int{}, map[base.NodeID]int{}, map[base.NodeID]uint64{}
	shift := func(s *Shard, target []base.NodeID) {
		for _, v := range target {
			if !slices.Contains(s.Voters, v) {
				n := w.node(v)
				arriving[v]++
				arrivingBytes[v] += s.Bytes
				must(w.mayHost(spaceOf[s.ID], v), "to a node that cannot host it", s)
				must(arriving[v] <= w.limits.MovesPerNode, "too many arrivals", s)
				must(s.Busy || n.DiskFree == 0 || arrivingBytes[v]+w.limits.DiskReserve <= n.DiskFree, "no room", s)
			}
		}
		for _, v := range s.Voters {
			if !slices.Contains(target, v) && w.node(v).Health == Live {
				departing[v]++
				must(departing[v] <= w.limits.MovesPerNode, "too many departures", s)
			}
		}
	}
	w.each(func(sp *Space, s *Shard) {
		spaceOf[s.ID] = sp
		if s.Busy {
			shift(s, s.Target)
		}
	})
	seen := map[base.GroupID]bool{}
	take := func(id base.GroupID, why Reason) *Shard {
		s := shards[id]
		must(!seen[id] && !s.Busy, "two things at once", s)
		must(s.Leader != 0 && w.majority(s.Voters), "no majority", s)
		must(!w.BalancerOff || why == Draining, "the balancer is off", why)
		must(spaceOf[id].ID != base.ControllerSpace || why < EvenBytes, "the controller", why)
		seen[id] = true
		return s
	}
	for _, m := range a.Moves {
		s := take(m.Shard, m.Reason)
		want := slices.DeleteFunc(append(slices.Clone(s.Voters), m.To), func(v base.NodeID) bool { return v == 0 || v == m.From })
		must(slices.Equal(m.Voters, want) && !slices.Contains(s.Voters, m.To), "wrong voters", m)
		must(w.majority(m.Voters), "loses the majority", m)
		must(len(m.Voters) >= min(len(s.Voters), spaceOf[s.ID].Replicas), "loses a replica", m)
		must(!s.Pinned || m.Reason == Repair || m.Reason == Draining, "pinned", m)
		must((m.From == s.Leader) == slices.Contains(m.Voters, m.Leader), "wrong successor", m)
		shift(s, m.Voters)
	}
	for _, t := range a.Transfers {
		s := take(t.Shard, t.Reason)
		must(t.From == s.Leader && t.To != t.From && slices.Contains(s.Voters, t.To), "wrong nodes", t)
		must(w.mayHost(spaceOf[s.ID], t.To) && w.node(t.To).Drain == NoDrain, "to a node that must not lead", t)
		must(!s.Pinned || t.Reason == Draining, "pinned", t)
	}
	for _, x := range a.Splits {
		must(!take(x.Shard, x.Reason).HotKey || x.Reason == TooBig, "a hot key", x)
	}
	for _, m := range a.Merges {
		left, right, sp := take(m.Left, m.Reason), take(m.Right, m.Reason), spaceOf[m.Left]
		at := slices.IndexFunc(sp.Shards, func(s Shard) bool { return s.ID == m.Left })
		must(sp.Shards[at+1].ID == m.Right && !right.FixedStart, "not over a free boundary", m)
		must(left.Bytes+right.Bytes <= sp.SplitBytes && !sp.Hot(left.Rate+right.Rate), "would be split again", m)
		must(!right.Pinned || slices.Equal(slices.Sorted(slices.Values(left.Voters)), slices.Sorted(slices.Values(right.Voters))), "pinned", m)
		shift(right, m.Voters)
	}
}

// potential is the list of numbers in the package's comment, worked out afresh from sizes and rates
// as they are in truth.
func (w *world) potential(truth []Shard) []float64 {
	p := make([]float64, 9)
	bytes, load := make([]float64, len(w.Nodes)+1), make([]float64, len(w.Nodes)+1)
	w.each(func(sp *Space, s *Shard) {
		voters, leader := outcome(s)
		p[0] += math.Abs(float64(len(voters) - sp.Replicas))
		for _, v := range voters {
			if n := w.node(v); n.Health >= Dead || n.Drain == DrainAll {
				p[0]++
			}
			for _, other := range voters {
				if w.node(v).Zone == w.node(other).Zone {
					p[1]++
				}
			}
			if sp.ID != base.ControllerSpace {
				bytes[v] += float64(truth[s.ID].Bytes >> 10) // in KiB, so that the sums are exact
			}
		}
		if leader != 0 && w.node(leader).Drain != NoDrain {
			p[5]++
		}
		if leader != 0 && sp.ID != base.ControllerSpace {
			load[leader] += truth[s.ID].Rate
		}
	})
	for i, h := range w.holdings() {
		p[2] += h.replicas * h.replicas
		p[4] += bytes[i+1] * bytes[i+1]
		p[6] += h.leaders * h.leaders
		p[8] += load[i+1] * load[i+1]
	}
	for i := 1; i < len(w.Spaces); i++ {
		p[3] += w.piling(&w.Spaces[i], replicasOf, w.serves)
		p[7] += w.piling(&w.Spaces[i], leadersOf, func(id base.NodeID) bool { return w.serves(id) && w.node(id).Drain == NoDrain })
	}
	return p
}

func (w *world) piling(sp *Space, of func(holding) float64, member func(base.NodeID) bool) (sum float64) {
	var total, hosts float64
	holdings := w.holdings(sp.ID)
	for i, n := range w.Nodes {
		total += of(holdings[i])
		if member(n.ID) && slices.Contains(n.Machines, sp.Machine) {
			hosts++
		}
	}
	share := total / max(hosts, 1)
	ceiling := max(math.Ceil(share), math.Floor(share*(1+2*w.limits.CountTolerance)))
	for _, h := range holdings {
		sum += math.Pow(max(of(h)-ceiling, 0), 2)
	}
	return sum
}

func TestEveryRoundLowersThePotentialDespiteNoise(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, rng *rand.Rand) {
		w := randomWorld(t, rng)
		truth := make([]Shard, w.nextID)
		w.each(func(_ *Space, s *Shard) { truth[s.ID] = *s })
		shake, acted := w.shake(rng), false
		w.inspect = func(a *Actions) { w.checkRules(a); acted = a.Len() > 0 }
		before := w.potential(truth)
		for quiet := 0; quiet < 10; quiet++ {
			shake()
			if w.step() {
				quiet = 0
			}
			after := w.potential(truth)
			if acted && slices.Compare(after, before) >= 0 {
				t.Fatalf("the potential went from %v to %v", before, after)
			}
			before = after
		}
	})
}

func TestAnyClusterSettlesWithItsNeedsMet(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, rng *rand.Rand) {
		w := randomWorld(t, rng)
		for i := range w.Spaces {
			sp := &w.Spaces[i]
			sp.SplitBytes, sp.MergeBytes, sp.SplitRate = 256*mib, rng.Uint64N(400)*mib, 2000
		}
		w.age()
		w.inspect = w.checkRules
		w.settle(1000)
		holds := Plan(&w.Cluster, w.limits).Holds
		if w.BalancerOff || newRound(&w.Cluster, w.limits).mostDead {
			return
		}
		w.each(func(sp *Space, s *Shard) {
			if !w.majority(s.Voters) {
				return
			}
			spare := func(n Node) bool { return w.mayHost(sp, n.ID) && n.DiskFree == 0 && !slices.Contains(s.Voters, n.ID) }
			mustGo := func(v base.NodeID) bool { return w.node(v).Health >= Dead || w.node(v).Drain == DrainAll }
			if slices.ContainsFunc(s.Voters, mustGo) || !s.Pinned && len(s.Voters) != sp.Replicas {
				if slices.ContainsFunc(w.Nodes, spare) || len(holds) == 0 {
					t.Errorf("left as it is, with holds %v: %+v", holds, s)
				}
			}
			if s.Pinned || slices.ContainsFunc(s.Voters, func(v base.NodeID) bool { return !w.serves(v) }) {
				return
			}
			inZone, most := map[string]int{}, 0
			for _, v := range s.Voters {
				inZone[w.node(v).Zone]++
				most = max(most, inZone[w.node(v).Zone])
			}
			if slices.ContainsFunc(w.Nodes, func(n Node) bool { return spare(n) && inZone[n.Zone]+1 < most }) {
				t.Errorf("could be spread better: %+v", s)
			}
		})
	})
}

func TestPlanIsPure(t *testing.T) {
	forSeeds(t, 50, func(t *testing.T, rng *rand.Rand) {
		w := randomWorld(t, rng)
		w.step()
		before := fmt.Sprint(w.Cluster)
		first := Plan(&w.Cluster, w.limits)
		for _, n := range w.Nodes {
			CheckDrain(&w.Cluster, w.limits, n.ID)
		}
		if !reflect.DeepEqual(first, Plan(&w.Cluster, w.limits)) || fmt.Sprint(w.Cluster) != before {
			t.Error("the plan or its input changed")
		}
	})
}
