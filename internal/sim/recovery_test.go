package sim

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	sharddpb "github.com/shardd/shardd/proto"
)

var disasters = flag.Uint64("disasters", 6, "how many seeds to recover from, starting at -story.seed")

func fates(report *sharddpb.RecoverResponse) (all []sharddpb.RecoveredShard_Fate) {
	for _, shard := range report.GetShards() {
		all = append(all, shard.GetFate())
	}
	return all
}

const (
	whole  = sharddpb.RecoveredShard_FATE_WHOLE
	atRisk = sharddpb.RecoveredShard_FATE_AT_RISK
	empty  = sharddpb.RecoveredShard_FATE_EMPTY
)

func (s *story) expectFates(report *sharddpb.RecoverResponse, want ...sharddpb.RecoveredShard_Fate) {
	s.expect(slices.Equal(fates(report), want), "the shards' fates are %v, not %v", fates(report), want)
}

// storesNothing keeps all that a node is sent from now on in the tails of its logs.
func storesNothing(j job.Job) bool { return j.Pool() == job.State }

func TestRecoveryKeepsWhatTheSurvivorHadAndRevisionsRise(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.add(high)
		s.add(high)
		s.pass(s.tuning.Tick)
		s.shun(n3, group)
		for range 20 {
			s.add(high)
		}
		report := s.destroy(n1, n2).recover()
		s.expectFates(report, atRisk)
		s.expect(report.GetControllerLost(), "the controller was said to keep its majority")
		s.operator.expectRest()
		s.expect(len(s.onDisk(n1, s.shards()[0]).state.Config.Voters) == 3, "the shard is not at full strength")
	})
}

func TestRecoveryTellsWholeShardsFromThoseAtRiskAndThoseWithNoCopy(t *testing.T) {
	tell(t, 5, nil, func(s *story) {
		n := s.nodes
		groups := s.createSpace(3, low, middle)
		s.succeeds(s.move(groups[0], n[0], n[1], n[3]))
		s.succeeds(s.move(groups[1], n[0], n[3], n[4]))
		s.succeeds(s.move(groups[2], n[3], n[4]))
		s.startWorkers()
		s.passTimeouts(1)
		report := s.destroy(n[3], n[4]).recover()
		s.expectFates(report, whole, atRisk, empty)
		s.expect(s.shards()[0] == groups[0] && !report.GetControllerLost(), "what kept its majority was disturbed: %v", report)
	})
}

func TestRecoveryFollowsAMergeThatOnlyTheSurvivorsLogHas(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		left, right := s.twoShards()
		s.add(high)
		merge := s.merge(left)
		s.until("freeze the right shard", func() bool { return s.onDisk(n3, right).state.Frozen() })
		n3.delays = func(j job.Job) bool { return storesNothing(j) && s.onDisk(n3, left).state.Merging() }
		s.succeeds(merge)
		s.add(high)
		s.until("append the write", func() bool { return s.onDisk(n3, left).last() == s.onDisk(n1, left).last() })
		s.expect(s.holds(n3, right), "the survivor has applied the merge")
		d := s.destroy(n1, n2)
		d.floors[high] = 2
		d.recover()
	})
}

// A child that has moved on keeps its majority, while the only survivor of its parent has yet to split.
func TestRecoveryTrimsAParentThatOverlapsItsChild(t *testing.T) {
	tell(t, 5, nil, func(s *story) {
		n := s.nodes
		parent := s.space()[0]
		s.add(high)
		s.shun(n[2], parent)
		child := base.GroupID(s.succeeds(s.split(parent, middle)).GetRight())
		s.succeeds(s.move(child, n[0], n[3], n[4]))
		s.add(high)
		s.expectFates(s.destroy(n[0], n[1]).recover(), atRisk, whole)
		s.expect(s.shards()[1] == child, "the child was rebuilt")
	})
}

// Each seed reshards under load, lets some survivors fall behind, and kills some nodes in the middle
// of a change.
func TestRecoveryDuringResharding(t *testing.T) {
	first := *storySeed
	defer func() { *storySeed = first }()
	for *storySeed = first; *storySeed < first+*disasters; *storySeed++ {
		t.Run(fmt.Sprint(*storySeed), func(t *testing.T) {
			var tune func(*host.Tuning)
			if *storySeed%4 == 0 {
				tune = shortLogs
			}
			tell(t, 3+int(*storySeed%3), tune, reshardAndRecover)
		})
	}
}

func reshardAndRecover(s *story) {
	s.keys, s.sturdy = 6, s.chance(0.7)
	s.createSpace(3, middle)
	s.startWorkers()
	nodes := slices.Clone(s.nodes)
	s.rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	lost := nodes[:1+s.rand.IntN(len(nodes)-1)]

	changes := s.watch(func(p packet) bool {
		return slices.ContainsFunc(p.Entries, func(e raft.Entry) bool { return e.Kind == raft.EntryStructural || e.Kind == raft.EntryConfig })
	})
	reshard := func(entries int) {
		goal, end := len(changes.caught)+entries, s.now+s.electionTimeout()
		for next := s.now; len(changes.caught) < goal && s.now < end; s.step() {
			if s.now >= next {
				next = s.now + s.about(s.think)
				s.operator.ask(s.operator.change, nil)
			}
		}
	}
	reshard(s.rand.IntN(30))
	for _, n := range nodes[len(lost):] {
		switch s.rand.IntN(4) {
		case 0:
			n.delays = storesNothing
		case 1:
			s.hold(func(p packet) bool { return p.Group != 0 && p.touches(n) })
		}
	}
	reshard(1 + s.rand.IntN(20))
	s.pass(s.about(2 * s.latency))
	d := s.destroy(lost...)
	d.interruptions = 0.2
	d.recover()
}

func TestRecoveryKeepsAnUpgradeThatTheSurvivorMissed(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		left, _ := s.twoShards()
		s.roll(2, n1, n2, n3)
		// One shard's upgrade does not reach n3, and the other's stays in its log.
		s.shun(n3, left)
		n3.delays = storesNothing
		s.succeeds(s.request(upgradeTo(2)))
		s.pass(s.tuning.Tick)
		s.destroy(n1, n2).recover()
		s.expect(s.addNew(low) && s.addNew(high), "the recovery undid the upgrade")
	})
}

func TestRecoveryOpensARestoredSpaceWhoseDataIsOnlyInTheLog(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		s.add(high)
		r := s.finishBackup(s.beginBackup()).newRestoration()
		r.begin(s.request(r.request))
		s.loadUntil(r, len(r.loads)-1)
		restored := s.oracle.lastGroup
		nodes := slices.Clone(s.nodes)
		i := slices.IndexFunc(nodes, func(n *node) bool { return n != s.leader(restored) && n != s.leader(base.ControllerGroup) })
		s.until("store the first load", func() bool { return s.onDisk(nodes[i], restored).state.Loading.Loads == 1 })
		nodes[i].delays = storesNothing
		s.finishRestore(r)
		s.pass(s.tuning.Tick)
		s.destroy(slices.Delete(nodes, i, i+1)...).recover()
		s.expect(s.countIn(r, high) == "1", "the restored key is not that of the backup")
	})
}
