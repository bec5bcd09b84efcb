package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
)

// fallAsleep waits until the groups have sent nothing for half an election timeout.
func (s *story) fallAsleep(groups ...base.GroupID) {
	for range progressTimeouts {
		talk := s.watch(func(p packet) bool { return slices.Contains(groups, p.Group) })
		s.pass(s.electionTimeout() / 2)
		if s.lift(talk); len(talk.caught) == 0 {
			return
		}
	}
	s.fail("shards %v do not fall asleep", groups)
}

// noDigests keeps a leader that waits for a replica's digest from hiding whether it would wait anyway.
func noDigests(t *host.Tuning) { t.NoDigests = true }

// elections counts the terms that have had a leader in the groups.
func (s *story) elections(groups ...base.GroupID) (count int) {
	for _, group := range groups {
		count += len(s.oracle.group(group).leaders)
	}
	return count
}

func (s *story) caughtUp(n *node, group base.GroupID) bool {
	leader := s.leader(group)
	return leader != nil && s.status(n, group).GetApplied() == s.status(leader, group).GetLast()
}

func TestIdleGroupSendsAndWritesNothing(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		s.add(low)
		s.passTimeouts(2 * s.tuning.CheckpointTicks / s.tuning.ElectionTicks)
		s.arose(event.Asleep)

		talk, jobs := s.watch(func(p packet) bool { return p.Group == group }), 0
		for _, n := range s.nodes {
			n.delays = func(job.Job) bool { jobs++; return false }
		}
		s.passTimeouts(30)
		s.expect(len(talk.caught) == 0 && jobs == 0, "an idle cluster sent %d messages for the shard, and ran %d jobs", len(talk.caught), jobs)

		before := s.elections(group)
		s.add(low)
		s.expect(len(talk.caught) > 0 && jobs > 0, "a write went unnoticed")
		s.expect(s.elections(group) == before, "waking took an election")
	})
}

func TestSleepingFollowersReplaceASilentLeaderUnasked(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, _ := s.three()
		group := s.space()[0]
		s.fallAsleep(group)
		mend := s.cutOff(n1)
		s.until("elect another leader", func() bool { return s.leader(group) != n1 && s.leader(group) != nil })
		s.arose(event.SleeperLostLeader)
		mend()
	})
}

func TestSleepingGroupsTakeTurnsToReplaceASilentLeader(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.Campaigns = 1 }, func(s *story) {
		n1, _, _ := s.three()
		// Of three groups, one of the two followers ranks first in at least two.
		groups := s.space("h", "p")
		for _, group := range groups {
			s.lead(group, n1)
		}
		s.fallAsleep(groups...)
		defer s.cutOff(n1)()
		for _, group := range groups {
			s.until("elect another leader", func() bool { return s.leader(group) != n1 && s.leader(group) != nil })
		}
		s.arose(event.CampaignPutOff)
	})
}

func TestLeaderStaysAwakeForAFollowerThatIsBehind(t *testing.T) {
	tell(t, 3, noDigests, func(s *story) {
		_, _, n3 := s.three()
		group := s.space()[0]
		// Its node goes on beating, and nothing from its replica keeps the leader awake.
		shunned := s.shun(n3, group)
		s.add(low)
		slept := s.reached[event.Asleep]
		s.passTimeouts(6)
		s.expect(!s.caughtUp(n3, group), "n3 is not behind")
		s.expect(s.reached[event.Asleep] == slept, "the leader slept")
		s.lift(shunned)
		s.until("catch up with no request", func() bool { return s.caughtUp(n3, group) })
		s.fallAsleep(group)
	})
}

func TestFollowerThatIsBehindWakesTheOneThatCanWin(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		n3.kill()
		s.add(low)
		s.fallAsleep(group)

		// n1's node goes on beating, so nothing but n3 can wake n2.
		s.shun(n1, group)
		s.passTimeouts(3)
		s.expect(s.leader(group) == n1, "n2 did not sleep")
		n3.start()
		s.expect(s.status(n3, group).GetLast() < s.status(n2, group).GetLast(), "n3 is not behind")
		var read *slip
		s.within("read on n3", func() bool {
			if read == nil || read.receipt.GetRefusal() != nil {
				read = s.submitRead(n3, group, low)
			}
			return len(read.receipt.GetResults()) > 0
		})
		s.expect(s.leader(group) == n2 && string(s.resultOf(read).Value) == "1", "n2 does not lead, or the write is gone")
	})
}

func TestSleepingLeaderKeepsItsPlaceWhenOneFollowerLosesIt(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.fallAsleep(group)
		before := s.elections(group)
		canvassing := s.watch(func(p packet) bool { return p.Group == group && p.between(n3, n2) && p.Kind == raft.MsgPreVote })
		mend := s.cutOff(n3, n1)
		s.passTimeouts(15)
		s.expect(len(canvassing.caught) > 0, "n3 never woke n2")
		s.expect(s.leader(group) == n1 && s.elections(group) == before, "the leader was deposed")
		mend()
	})
}

func TestFlappingNodeCatchesUpAmongSleepingGroupsWithNoStormOfElections(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, _, n3 := s.three()
		groups := s.createSpace(3, boundaries(300)...)
		s.fallAsleep(groups...)
		led := slices.DeleteFunc(slices.Clone(groups), func(group base.GroupID) bool { return s.leader(group) != n3 })
		before := s.elections(groups...)
		for flap := range 4 {
			n3.crash(flap%2 == 0)
			s.add(low)
			s.add(high)
			s.passTimeouts(flap)
			n3.start()
			s.expect(!s.caughtUp(n3, groups[0]), "n3 missed nothing")
			s.pass(s.electionTimeout() / 2)
		}
		s.within("catch up with no request", func() bool {
			return !slices.ContainsFunc(groups, func(group base.GroupID) bool { return !s.caughtUp(n3, group) })
		})
		s.fallAsleep(groups...)
		held := s.elections(groups...) - before
		s.expect(len(led) > 0 && held == len(led), "n3 led %d groups, and its flapping caused %d elections", len(led), held)
	})
}

func TestIdleGroupWhoseLeaderIsRemovedOrLeavesElectsUnasked(t *testing.T) {
	tell(t, 4, nil, func(s *story) {
		group := s.space()[0]
		s.fallAsleep(group)
		s.succeeds(s.move(group, s.nodes[1:]...))
		heir := s.leader(group)
		s.expect(heir != nil && heir != s.nodes[0], "the move left no successor")

		s.fallAsleep(group)
		heir.do(heir.life, heir.life.host.Leave)
		s.pass(s.electionTimeout() / 2)
		s.expect(s.leader(group) != nil && s.leader(group) != heir, "a node that is leaving did not hand over")
		s.restart(heir)
	})
}

func TestLeaderThatCannotHearDoesNotPutItsFollowersToSleep(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.ElectionTicks, t.SleepTicks = 10, 5 }, func(s *story) {
		n1, _, _ := s.three()
		group := s.space()[0]
		s.add(low)
		mend := n1.isolate(deaf)
		lullabies := s.watch(func(p packet) bool { return p.Group == group && p.from == n1 && p.Sleep })
		s.until("elect another", func() bool { return s.leader(group) != nil && s.leader(group) != n1 })
		s.expect(len(lullabies.caught) == 0, "the deaf leader told its followers to sleep")
		mend()
	})
}

func TestAShardOfOneLargeKeyIsLeftAsleepUntilItIsWritten(t *testing.T) {
	small := func(t *host.Tuning) {
		t.Balancing.Off, t.Balancing.SplitBytes, t.Balancing.MergeBytes, t.Balancing.Backoff = false, 20, 1, 50*time.Millisecond
	}
	tell(t, 3, small, func(s *story) {
		s.createSpace(3)
		s.addMany(5, low)
		s.passTimeouts(6)
		stirs := s.oracle.stirs
		s.passTimeouts(20)
		s.expect(s.oracle.stirs == stirs, "the balancer keeps trying to split one key")
		s.add(high)
		s.within("split the shard", func() bool { return len(s.shards()) == 2 })
	})
}
