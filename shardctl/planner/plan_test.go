package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
)

func describe(a Actions) string {
	var lines []string
	for _, m := range a.Moves {
		lines = append(lines, fmt.Sprintf("move %d %d>%d %v", m.Shard, m.From, m.To, m.Reason))
	}
	for _, t := range a.Transfers {
		lines = append(lines, fmt.Sprintf("transfer %d %d>%d %v", t.Shard, t.From, t.To, t.Reason))
	}
	for _, s := range a.Splits {
		lines = append(lines, fmt.Sprintf("split %d %v", s.Shard, s.Reason))
	}
	for _, m := range a.Merges {
		lines = append(lines, fmt.Sprintf("merge %d+%d on %v", m.Left, m.Right, m.Voters))
	}
	for _, h := range a.Holds {
		lines = append(lines, fmt.Sprintf("hold %d from %d: %v", h.Shards, h.Shard, h.Obstacle))
	}
	return strings.Join(lines, "; ")
}

// oneShard is shard 2 on nodes 1, 2 and 3 of five, led by 1. Nodes 4 and 5 are as good as each other.
func oneShard(t *testing.T) (*world, *Shard) {
	w := newWorld(t, plainNodes(5))
	return w, &w.addSpace(1, 3, on(1, 2, 3)).Shards[0]
}

func (w *world) setHealth(h Health, ids ...base.NodeID) {
	for _, id := range ids {
		w.node(id).Health = h
	}
}

func (w *world) setZones(zones ...string) {
	for i, zone := range zones {
		w.Nodes[i].Zone = zone
	}
}

func TestWhatAShardNeeds(t *testing.T) {
	const repair, drain = " to restore a lost replica", " to drain a node"
	for _, c := range []struct {
		name  string
		given func(*world, *Shard)
		want  string
	}{
		{"nothing", func(*world, *Shard) {}, ""},
		{"a node that is down may return", func(w *world, _ *Shard) { w.setHealth(Down, 3) }, ""},
		{"a dead node", func(w *world, _ *Shard) { w.setHealth(Dead, 3) }, "move 2 3>4" + repair},
		{"an unknown node", func(_ *world, s *Shard) { s.Voters[2] = 9 }, "move 2 9>3" + repair},
		{"repair ignores pins and cool-downs", func(w *world, s *Shard) { w.setHealth(Dead, 3); s.Pinned, s.SinceMove = true, 0 }, "move 2 3>4" + repair},
		{"busy", func(w *world, s *Shard) { w.setHealth(Dead, 3); s.Busy = true }, ""},
		{"no leader", func(w *world, _ *Shard) { w.setHealth(Dead, 1) }, ""},
		{"no majority", func(w *world, _ *Shard) { w.setHealth(Dead, 2, 3) }, "hold 1 from 2: too few of its replicas are live"},
		{"off stops repair", func(w *world, _ *Shard) { w.setHealth(Retired, 3); w.BalancerOff = true }, ""},
		{"off lets a drain go on", func(w *world, _ *Shard) { w.node(3).Drain, w.BalancerOff = DrainAll, true }, "move 2 3>4" + drain},
		{"the machine is needed", func(w *world, _ *Shard) { w.setHealth(Dead, 3); w.node(4).Machines = nil }, "move 2 3>5" + repair},
		{"room is needed", func(w *world, s *Shard) { w.setHealth(Dead, 3); s.Bytes, w.node(4).DiskFree = 100*mib, 300*mib }, "move 2 3>5" + repair},
		{"no room", func(w *world, _ *Shard) { w.setHealth(Dead, 3); w.node(4).DiskFull, w.node(5).Leaving = true, true },
			"hold 1 from 2: no node that could take a replica has the disk space"},
		{"no node", func(w *world, _ *Shard) { w.setHealth(Dead, 3, 4, 5) }, "hold 1 from 2: no other live node is in service to take a replica"},
		{"repair keeps the spread", func(w *world, _ *Shard) { w.setHealth(Dead, 3); w.setZones("a", "b", "c", "a", "c") }, "move 2 3>5" + repair},
		{"repair beats the spread", func(w *world, _ *Shard) { w.setHealth(Dead, 3); w.setZones("a", "b", "c", "a", "a") }, "move 2 3>4" + repair},
		{"zones", func(w *world, _ *Shard) { w.setZones("a", "a", "b", "b", "c") }, "move 2 2>5 to spread the shard over zones"},
		{"two zones hold three replicas", func(w *world, _ *Shard) { w.setZones("a", "a", "b", "b", "a") }, ""},
		{"a pin beats zones", func(w *world, s *Shard) { w.setZones("a", "a", "b", "b", "c"); s.Pinned = true }, ""},
		{"a replacement", func(w *world, _ *Shard) { w.node(3).Drain, w.node(3).Replacement = DrainAll, 5 }, "move 2 3>5" + drain},
		{"a replacement that has the shard", func(w *world, _ *Shard) { w.node(3).Drain, w.node(3).Replacement = DrainAll, 2 }, "move 2 3>4" + drain},
		{"leaders only", func(w *world, _ *Shard) { w.node(1).Drain, w.node(2).Leaving = DrainLeaders, true }, "transfer 2 1>3" + drain},
		{"more replicas", func(w *world, _ *Shard) { w.Spaces[0].Replicas = 5 }, "move 2 0>4 to add a replica that the space asks for"},
		{"fewer replicas", func(w *world, _ *Shard) { w.Spaces[0].Replicas = 1; w.setHealth(Down, 3) },
			"move 2 3>0 to remove a replica that the space does not ask for"},
		{"a lost replica that is one too many", func(w *world, _ *Shard) { w.Spaces[0].Replicas = 2; w.setHealth(Dead, 2) }, "move 2 2>0" + repair},
		{"a drain keeps a pinned shard's three replicas", func(w *world, s *Shard) {
			w.Spaces[0].Replicas, s.Pinned, w.node(3).Drain = 1, true, DrainAll
		}, "move 2 3>4" + drain},
		{"so does a repair", func(w *world, s *Shard) {
			w.Spaces[0].Replicas, s.Pinned = 1, true
			w.setHealth(Dead, 3)
		}, "move 2 3>4" + repair},
		{"the controller runs anywhere", func(w *world, _ *Shard) {
			w.Spaces[0].ID, w.Spaces[0].Machine = base.ControllerSpace, "_controller"
			w.setHealth(Dead, 3)
		}, "move 2 3>4" + repair},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, s := oneShard(t)
			c.given(w, s)
			if got := describe(Plan(&w.Cluster, Limits{})); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestTheWorstShardIsRepairedFirst(t *testing.T) {
	w := newWorld(t, plainNodes(6))
	w.addSpace(1, 5, on(1, 2, 3, 4, 5))
	w.addSpace(1, 3, on(1, 2, 5))
	w.setHealth(Dead, 5)
	if got := Plan(&w.Cluster, Limits{ActionsPerRound: 1}).Moves; len(got) != 1 || got[0].Shard != 3 {
		t.Errorf("want only the shard that is one failure from losing its majority, got %+v", got)
	}
}

func TestNoMassRepair(t *testing.T) {
	w := newWorld(t, plainNodes(8))
	w.addSpace(4, 3, func(i int) []base.NodeID { return []base.NodeID{1, 2, base.NodeID(4 + i)} })
	w.addSpace(1, 3, on(1, 2, 8))
	w.setHealth(Dead, 4, 5, 6, 7)
	w.setHealth(Retired, 8)
	const want = "move 6 8>3 to restore a lost replica; hold 4 from 2: most nodes look dead"
	if got := describe(Plan(&w.Cluster, Limits{})); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestHostsLostOneByOneNeverAddUpToMost(t *testing.T) {
	w := newWorld(t, plainNodes(3))
	w.addSpace(6, 3, inTurn(3))
	for id := base.NodeID(1); id <= 6; id++ {
		w.Nodes = append(w.Nodes, nodeIn(id+3, ""))
		w.setHealth(Dead, id)
		w.elect()
		w.settle(10)
		if left := w.holdings()[id-1].replicas; left > 0 {
			t.Fatalf("node %d still has %g replicas", id, left)
		}
	}
}

func TestRunningMovesCount(t *testing.T) {
	w := newWorld(t, plainNodes(4))
	shards := w.addSpace(40, 3, inTurn(3)).Shards
	for i := range 3 {
		shards[i].Busy, shards[i].Target = true, append(slices.Clone(shards[i].Voters[:2]), 4)
	}
	if got := Plan(&w.Cluster, Limits{MovesPerNode: 4}).Moves; len(got) != 1 {
		t.Errorf("want one move beside the three that are running, got %+v", got)
	}
}

func TestSplitAndMerge(t *testing.T) {
	const merged = "merge 2+3 on [1 2 3]"
	for _, c := range []struct {
		name  string
		given func(sp *Space, left, right *Shard)
		want  string
	}{
		{"small and cold", func(*Space, *Shard, *Shard) {}, merged},
		{"not small together", func(_ *Space, l, r *Shard) { l.Bytes, r.Bytes = 16*mib, 16*mib }, ""},
		{"merge bytes near split bytes", func(sp *Space, l, _ *Shard) { sp.MergeBytes, l.Bytes = 256*mib, 128*mib }, ""},
		{"merges off", func(sp *Space, _, _ *Shard) { sp.MergeBytes = 0 }, ""},
		{"warm", func(_ *Space, _, r *Shard) { r.Rate = 200 }, ""},
		{"lately warm", func(_ *Space, _, r *Shard) { r.ColdFor = time.Second }, ""},
		{"lately split", func(_ *Space, _, r *Shard) { r.SinceResize = time.Second }, ""},
		{"not measured", func(_ *Space, l, _ *Shard) { l.Measured = false }, ""},
		{"a boundary set by hand", func(_ *Space, _, r *Shard) { r.FixedStart = true }, ""},
		{"pinned apart", func(_ *Space, _, r *Shard) { r.Pinned = true }, ""},
		{"pinned together", func(_ *Space, _, r *Shard) { r.Pinned, r.Voters = true, []base.NodeID{2, 3, 1} }, merged},
		{"too big", func(_ *Space, l, _ *Shard) { l.Bytes = 257 * mib }, "split 2 to split a shard that is too big"},
		{"big by a guess", func(_ *Space, l, _ *Shard) { l.Bytes, l.Measured = 257*mib, false }, ""},
		{"one big key", func(_ *Space, l, _ *Shard) { l.Bytes, l.Indivisible = 257*mib, true }, ""},
		{"hot", func(_ *Space, l, _ *Shard) { l.Rate = 1001 }, "split 2 to split a shard that is too busy"},
		{"a burst", func(_ *Space, l, _ *Shard) { l.Rate, l.HotFor = 1001, time.Second }, ""},
		{"a hot key", func(_ *Space, l, _ *Shard) { l.Rate, l.HotKey = 1001, true }, "hold 1 from 2: one key draws most of its calls"},
		{"the controller", func(sp *Space, l, _ *Shard) { sp.ID, l.Bytes = base.ControllerSpace, 257*mib }, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, plainNodes(4))
			sp := w.addSpace(2, 3, inTurn(4))
			sp.SplitBytes, sp.MergeBytes, sp.SplitRate = 256*mib, 32*mib, 1000
			w.age()
			w.each(func(_ *Space, s *Shard) { s.SinceMove = 0 }) // keeps evenness out of it
			c.given(sp, &sp.Shards[0], &sp.Shards[1])
			if got := describe(Plan(&w.Cluster, Limits{})); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestNoMergeLeavesKeysShortOfReplicas(t *testing.T) {
	for name, given := range map[string]func(left, right *Shard){
		"the left shard has fewer": func(left, _ *Shard) { left.Voters = left.Voters[:2] },
		"the left shard is pinned": func(left, _ *Shard) { left.Pinned = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, plainNodes(3))
			sp := w.addSpace(2, 5, on(1, 2, 3))
			sp.SplitBytes, sp.MergeBytes = 256*mib, 32*mib
			w.age()
			w.node(3).DiskFull = true // keeps the left shard from growing
			given(&sp.Shards[0], &sp.Shards[1])
			if merges := Plan(&w.Cluster, Limits{}).Merges; len(merges) > 0 {
				t.Errorf("planned %+v", merges)
			}
		})
	}
}

func TestASpaceGrowsAndShrinksBack(t *testing.T) {
	w := newWorld(t, plainNodes(5))
	sp := w.addSpace(1, 3, on(1, 2, 3))
	sp.SplitBytes, sp.MergeBytes, sp.Shards[0].Bytes = 256*mib, 32*mib, 10_000*mib
	w.age()
	w.settle(30)
	if len(sp.Shards) != 64 {
		t.Fatalf("grew to %d shards, want 64", len(sp.Shards))
	}
	w.wantEven("bytes", bytesOf, 0.1)
	w.each(func(_ *Space, s *Shard) { s.Bytes = 0 })
	if rounds := w.settle(12); len(sp.Shards) != 1 {
		t.Errorf("%d shards are left after %d rounds", len(sp.Shards), rounds)
	}
}

func TestCheckDrain(t *testing.T) {
	const moved, noNode = "move 2 1>4 to drain a node", "hold 1 from 2: no other live node is in service to take a replica"
	for _, c := range []struct {
		name  string
		given func(*world, *Shard)
		want  string
	}{
		{"a node to take it", func(*world, *Shard) {}, moved},
		{"of a dead node", func(w *world, _ *Shard) { w.setHealth(Dead, 1) }, moved},
		{"of a busy shard", func(_ *world, s *Shard) { s.Busy = true }, moved},
		{"already on its way", func(_ *world, s *Shard) { s.Busy, s.Target = true, []base.NodeID{2, 3, 4} }, ""},
		{"nowhere to go", func(w *world, _ *Shard) { w.Nodes = w.Nodes[:3] }, noNode},
		{"another drain needs the spare node", func(w *world, _ *Shard) { w.Nodes, w.node(2).Drain = w.Nodes[:4], DrainAll }, noNode},
		{"a replica to spare", func(w *world, _ *Shard) { w.Nodes, w.Spaces[0].Replicas = w.Nodes[:3], 2 }, "move 2 1>0 to drain a node"},
		{"no machine", func(w *world, _ *Shard) { w.node(4).Machines, w.node(5).Machines = nil, nil },
			"hold 1 from 2: no node that could take a replica has its machine"},
		{"no majority", func(w *world, _ *Shard) { w.setHealth(Down, 2, 3) }, "hold 1 from 2: too few of its replicas are live"},
		{"leaders", func(w *world, _ *Shard) { w.node(1).Drain = DrainLeaders }, ""},
		{"leaders of a single replica", func(w *world, s *Shard) { w.node(1).Drain, s.Voters = DrainLeaders, s.Voters[:1] },
			"hold 1 from 2: none of its other replicas can lead"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, s := oneShard(t)
			w.node(1).Drain = DrainAll
			c.given(w, s)
			moves, holds := CheckDrain(&w.Cluster, Limits{}, 1)
			if got := describe(Actions{Moves: moves, Holds: holds}); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestCheckDrainAddsUpTheRoom(t *testing.T) {
	w := newWorld(t, plainNodes(4))
	w.addSpace(10, 3, inTurn(3))
	w.each(func(_ *Space, s *Shard) { s.Bytes = 100 * mib })
	w.node(1).Drain, w.node(4).DiskFree = DrainAll, 1000*mib
	moves, holds := CheckDrain(&w.Cluster, Limits{}, 1)
	if len(moves) != 7 || len(holds) != 1 || holds[0].Obstacle != NoRoom || holds[0].Shards != 3 {
		t.Errorf("want room for 7 of 10 above the reserve, got %s", describe(Actions{Moves: moves, Holds: holds}))
	}
}
