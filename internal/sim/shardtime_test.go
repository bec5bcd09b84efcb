package sim

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// errandNow makes an errand's call on its first key, and returns the result.
func (s *story) errandNow(kind route.Kind, op string, argument int) (result int) {
	done := false
	s.clients[0].insist(errand(kind, op, 0, argument), func(n int) { result, done = n, true })
	s.until("end "+op, func() bool { return done })
	return result
}

// arm sets a timer, and returns a function that expects it to fire after that long, within slack.
func (s *story) arm(after time.Duration) (expect func(slack time.Duration)) {
	asked := s.now
	s.errandNow(route.Command, opArm, int(after.Milliseconds()))
	armed, fired := s.now, s.reached[timerFired]
	return func(slack time.Duration) {
		s.until("fire the timer", func() bool { return s.reached[timerFired] > fired })
		s.expect(s.now >= asked+after && s.now <= armed+after+slack, "a timer of %v fired after %v", after, s.now-armed)
	}
}

func (s *story) restartWithClock(n *node, change time.Duration) {
	n.kill()
	n.wall.offset += change
	n.start()
}

func (s *story) aheadNoted() bool {
	c := s.operator.leader()
	return c != nil && slices.ContainsFunc(c.Status().GetNotes(), func(note string) bool { return strings.Contains(note, "ahead of its leader's clock") })
}

func TestDurationsRunOnAfterAClockThatWasAheadIsSetRight(t *testing.T) {
	for name, setRight := range map[string]func(*story, *node){
		"by a restart":  func(s *story, n *node) { s.restartWithClock(n, -year) },
		"while it runs": func(_ *story, n *node) { n.wall.offset -= year },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, 1, watchClocks, func(s *story) {
				n := s.nodes[0]
				s.setRates(1)
				s.createSpace(1)
				s.restartWithClock(n, year)
				expectFiring := s.arm(10 * time.Second)
				setRight(s, n)
				s.until("name the shard", s.aheadNoted)
				expectFiring(time.Second)

				// The time that passes while the node is idle or down counts too.
				expectFiring = s.arm(30 * time.Second)
				s.pass(10 * time.Second)
				n.kill()
				s.pass(10 * time.Second)
				n.start()
				expectFiring(time.Second)
			})
		})
	}
}

func TestClockThatWasBehindFiresNothingEarlyWhenItIsSetRight(t *testing.T) {
	tell(t, 1, watchClocks, func(s *story) {
		n := s.nodes[0]
		s.setRates(1)
		group := s.createSpace(1)[0]
		s.add(low)
		s.restartWithClock(n, -year)
		expectFiring := s.arm(20 * time.Second)
		s.pass(5 * time.Second)
		s.restartWithClock(n, year)
		expectFiring(time.Second)
		s.expectTrueTime(group)
		s.expect(!s.aheadNoted(), "the shard is still said to be ahead")
	})
}

func TestNodeStampsNothingBeforeItHasComparedClocks(t *testing.T) {
	tell(t, 3, watchClocks, func(s *story) {
		s.setRates(1, 1, 1)
		group := s.createSpace(1)[0]
		s.add(low)
		n := s.leader(group)
		expectFiring := s.arm(30 * time.Second)
		mend := s.cutOff(n)
		s.restartWithClock(n, year)
		s.until("lead", func() bool { return s.leader(group) == n })
		s.expect(s.add(low) == 2, "a command that needs no time was not served")
		once := errand(route.Command, opGive, 1, 1)
		once.IdempotencyKey = "once"
		for _, needsTime := range []route.Request{errand(route.Command, opArm, 1, 1), errand(route.Command, opDisarm, 0, 0), once} {
			var why error
			s.clients[0].ask(needsTime, s.patience, func(_ int, err error) { why = cmp.Or(err, errors.New("nothing")) })
			s.until("end "+needsTime.Operation, func() bool { return why != nil })
			s.expect(strings.Contains(why.Error(), "clock is right"), "%s was refused with: %v", needsTime.Operation, why)
		}
		mend()
		expectFiring(time.Second)
		s.expectTrueTime(group)
	})
}

func TestTwoNodesThatDisagreeGoByTheEarlierClock(t *testing.T) {
	tell(t, 3, watchClocks, func(s *story) {
		n1, n2, n3 := s.three()
		s.setRates(1, 1, 1)
		group := s.space()[0]
		n3.kill()
		s.add(low)
		// Only n1 has the longest log, so only it can be elected.
		shunned := s.hold(func(p packet) bool { return p.Group == group && p.from == n2 && len(p.Entries) > 0 })
		n2.kill()
		s.submitCommand(n1, group, s.pack(opAdd, low, 1, 1))
		s.passTimeouts(1)
		s.restartWithClock(n1, year)
		n2.start()
		s.until("lead", func() bool { return s.leader(group) == n1 })
		s.submitCommand(n1, group, s.pack(opAdd, low, 2, 1))
		s.passTimeouts(1)
		s.lift(shunned)
		s.add(low)
		s.expectTrueTime(group)
	})
}

func TestSlowClockThatNobodyBacksSetsNoTimer(t *testing.T) {
	tell(t, 3, watchClocks, func(s *story) {
		n1, n2, n3 := s.three()
		s.setRates(1, 1, 1)
		group := s.space()[0]
		s.add(low)
		s.pass(time.Minute)
		n3.kill()
		// Only n1 can be elected, since n2's campaigns are lost.
		mute := s.hold(func(p packet) bool { return p.Group == group && p.from == n2 && p.Kind == raft.MsgPreVote })
		s.restartWithClock(n1, -40*time.Second)
		s.until("lead", func() bool { return s.leader(group) == n1 })
		s.lift(mute)
		expectFiring := s.arm(10 * time.Second)
		n3.start()
		expectFiring(time.Second)
	})
}

func TestRiseOfTheFormatFiresNoTimerOfAShardWhoseTimeStoodStill(t *testing.T) {
	tellWith(t, 1, func(p *plan) { p.firstFormat = base.ClusterV1 }, func(s *story) {
		n := s.nodes[0]
		s.setRates(1)
		s.createSpace(1)
		s.restartWithClock(n, year)
		s.add(low)
		s.restartWithClock(n, -year)
		s.giveRelease(base.ClusterV2, n)
		// A shard counts afresh from its first timer, so the one that is watched must be a later one.
		s.errandNow(route.Command, opExpire, int(time.Hour.Milliseconds()))
		s.pass(time.Minute)
		expectFiring := s.arm(10 * time.Second)
		s.succeeds(s.upgradeCluster(false))
		expectFiring(time.Second)
	})
}

func TestFirstTimerOfAShardThatTheClockHasJustCaughtUpWithRunsInFull(t *testing.T) {
	tell(t, 1, watchClocks, func(s *story) {
		n := s.nodes[0]
		s.setRates(1)
		s.createSpace(1)
		s.add(low)
		n.wall.offset -= time.Minute
		s.pass(59 * time.Second)
		s.arm(10 * time.Second)(2 * time.Second)
	})
}

func TestShardsWhoseTimesAreApartAreNotMerged(t *testing.T) {
	tell(t, 1, watchClocks, func(s *story) {
		n := s.nodes[0]
		s.setRates(1)
		left := s.createSpace(1, middle)[0]
		s.restartWithClock(n, year)
		s.add(low)
		s.restartWithClock(n, -year)
		s.until("name the shard", func() bool { return s.aheadNoted() && s.operator.idle() })
		var why string
		n.do(n.life, func() {
			n.life.host.Controller().Merge(&sharddpb.MergeRequest{Shard: uint64(left)}, func(_ *sharddpb.Operation, refused *refusal.Error) {
				why = "answered: " + refused.GetMessage()
			})
		})
		s.until("answer", func() bool { return why != "" })
		s.expect(strings.Contains(why, "fire timers early"), "the merge was %s", why)
	})
}

func TestReadSeesNoKeyPastItsTime(t *testing.T) {
	const ttl = 150 * time.Millisecond
	for _, mode := range []sharddpb.Read{sharddpb.Read_READ_LINEARIZABLE, sharddpb.Read_READ_LOG} {
		tell(t, 3, nil, func(s *story) {
			s.setRates(1, 1, 1)
			for _, n := range s.nodes {
				n.wall.offset = 0
			}
			group := s.space()[0]
			for _, n := range s.nodes {
				if mode == sharddpb.Read_READ_LOG && n != s.leader(group) {
					continue
				}
				for _, scan := range []bool{false, true} {
					s.errandNow(route.Command, opExpire, int(ttl.Milliseconds()))
					s.expect(s.seesErrandKey(n, group, mode, scan), "%s does not see the key in time", n.name)
					s.pass(ttl)
					s.expect(!s.seesErrandKey(n, group, mode, scan), "%s sees the key past its time (scan: %v)", n.name, scan)
				}
			}
			if mode != sharddpb.Read_READ_LOG { // That one's own entry fires the timer.
				s.arose(event.ReadWaitedForTimer)
			}
		})
	}
}

// seesErrandKey reports whether a query or a scan finds an expiry pending on the first key of the errands.
func (s *story) seesErrandKey(n *node, group base.GroupID, mode sharddpb.Read, scan bool) bool {
	if scan {
		receipt := s.receipt(s.submit(n, group, &sharddpb.Parcel{Read: mode, Scan: &sharddpb.Scan{}}))
		s.expect(receipt.GetRefusal() == nil, "the scan was refused: %v", receipt.GetRefusal())
		return len(receipt.GetPage().GetKeys()) > 0
	}
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, opExpiring, errandKey(0), []byte("0"))
	pending, err := strconv.Atoi(string(s.resultOf(s.submit(n, group, &sharddpb.Parcel{Read: mode, Queries: section})).Value))
	s.must(err)
	return pending == 1
}
