package sim

import (
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// tellLeased plays a story in which n1 holds the lease of the only shard, and high is 1. Its clock is
// as slow as leases allow, and the others are as fast.
func tellLeased(t *testing.T, play func(s *story, group base.GroupID)) {
	t.Helper()
	tellWith(t, 3, func(p *plan) { p.leases, p.tuning.SleepTicks = true, 50 }, func(s *story) {
		s.setRates(1-raft.MaxDrift, 1+raft.MaxDrift, 1+raft.MaxDrift)
		group := s.space()[0]
		s.add(high)
		s.awaitLease(s.nodes[0], group)
		play(s, group)
	})
}

// setRates restarts the nodes too, since no process sees its uptime jump.
func (s *story) setRates(rates ...float64) {
	for i, rate := range rates {
		s.nodes[i].wall.rate = rate
	}
	s.restart(s.nodes...)
}

func (s *story) submitLeaseRead(n *node, group base.GroupID) *slip {
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, opCount, high, []byte("{}"))
	return s.submit(n, group, &sharddpb.Parcel{Queries: section, Read: sharddpb.Read_READ_LEASE})
}

// holdsLease reports whether a node answers a lease read while it hears nothing of the group.
func (s *story) holdsLease(n *node, group base.GroupID) bool {
	deaf := s.hold(func(p packet) bool { return p.Group == group && p.to == n })
	defer s.lift(deaf)
	read := s.submitLeaseRead(n, group)
	s.pass(20 * time.Millisecond)
	return len(read.receipt.GetResults()) > 0
}

func (s *story) awaitLease(n *node, group base.GroupID) {
	s.pass(2 * s.tuning.Tick)
	s.expect(s.holdsLease(n, group), "%s has no lease of shard %d", n.name, group)
}

// overwrite raises high to 2, as soon as a node other than n1 leads the group.
func (s *story) overwrite(group base.GroupID) {
	s.until("elect another leader", func() bool { return s.leader(group) != nil && s.leader(group) != s.nodes[0] })
	result := s.resultOf(s.submitCommand(s.leader(group), group, s.pack(opAdd, high, 1, 1)))
	s.expect(string(result.Value) == "2", "the new leader answered %+v", result)
}

// expectNoStaleAnswer reads from n1, which must still take itself for the leader.
func (s *story) expectNoStaleAnswer(group base.GroupID) {
	n1 := s.nodes[0]
	s.expect(s.status(n1, group).GetRole() == "leader", "n1 knows that it was deposed")
	receipt := s.receipt(s.submitLeaseRead(n1, group))
	s.expect(receipt.GetRefusal() != nil, "a deposed leader answered a lease read: %v", receipt)
}

func TestLeaseEndsBeforeItsPromisesAtTheWorstDrift(t *testing.T) {
	const chronySlew = 1.0 / 12 // Its default maxslewrate is 83,333 ppm.
	drift := max(raft.MaxDrift, chronySlew)
	lease, promise := raft.LeaseTime.Seconds()/(1-drift), raft.PromiseTime.Seconds()/(1+drift)
	if lease >= promise {
		t.Errorf("a lease can last %.3f s, and a promise as little as %.3f s", lease, promise)
	}
}

func TestLeaseOfAPausedLeaderRunsOut(t *testing.T) {
	tellLeased(t, func(s *story, group base.GroupID) {
		n1 := s.nodes[0]
		late := s.hold(func(p packet) bool { return p.Group == group && p.to == n1 && p.Kind == raft.MsgHeartbeatReply })
		s.until("answer a heartbeat", func() bool { return len(late.caught) >= 2 })
		mend := s.cutOff(n1)
		s.shun(n1, group)
		n1.life.pauses++
		s.overwrite(group)
		s.replay(late) // they count from when they were asked for, not from when they arrive
		n1.resume(n1.life)
		s.expectNoStaleAnswer(group)
		mend()
	})
}

func TestPromiseOutlastsAConnectionReset(t *testing.T) {
	tellLeased(t, func(s *story, group base.GroupID) {
		n1, n2, n3 := s.three()
		mend := s.cutOff(n1)
		s.pass(10 * time.Millisecond)
		for _, n := range []*node{n2, n3} {
			n.do(n.life, func() { n.life.host.Disconnected(n1.id); n.life.host.Refused(n1.id) })
		}
		s.overwrite(group)
		s.expectNoStaleAnswer(group)
		s.arose(event.ElectionAwaitsLease)
		mend()
	})
}

func TestPromiseOutlastsARestart(t *testing.T) {
	tellLeased(t, func(s *story, group base.GroupID) {
		n1, n2, n3 := s.three()
		// The lease rests on n2 alone, and n3 is asking for its vote.
		s.hold(func(p packet) bool { return p.Group == group && p.between(n1, n3) })
		asks := s.watch(func(p packet) bool { return p.Group == group && p.Kind == raft.MsgPreVote })
		s.until("campaign", func() bool { return len(asks.caught) > 0 })
		s.awaitLease(n1, group)
		// n1 still answers n2's inquiry, so that n2 starts without waiting for it.
		s.hold(func(p packet) bool {
			return p.touches(n1) && p.note.GetInquiry() == nil && p.note.GetTestimony() == nil
		})
		s.restart(n2)
		s.overwrite(group)
		s.expectNoStaleAnswer(group)
	})
}

func TestLeaseIsNotTakenAgainAfterAnOrderToCampaign(t *testing.T) {
	tellLeased(t, func(s *story, group base.GroupID) {
		n1, n2, _ := s.three()
		late := s.hold(func(p packet) bool { return p.Group == group && p.Kind == raft.MsgTimeoutNow })
		order := &pb.Order{Shard: uint64(group), Wish: &pb.Order_Transfer{Transfer: uint64(n2.id)}}
		s.passTimeouts(2) // n1 may be resting from a handover of its own
		n1.do(n1.life, func() {
			n1.life.host.Receive(n2.id, wire.Frame{Notes: []*pb.Note{{Body: &pb.Note_Order{Order: order}}}})
		})
		s.until("tell n2 to campaign", func() bool { return len(late.caught) > 0 })
		s.expect(!s.holdsLease(n1, group), "n1 kept its lease during a transfer")

		s.passTimeouts(2) // the transfer is given up, and n1 goes on leading
		s.expect(string(s.resultOf(s.submitLeaseRead(n1, group)).Value) == "1", "a read with no lease failed")
		s.shun(n1, group)
		s.replay(late)
		s.overwrite(group)
		s.expectNoStaleAnswer(group)
	})
}

func TestLeaseIsGivenUpForSleep(t *testing.T) {
	tellLeased(t, func(s *story, group base.GroupID) {
		before := s.reached[event.Asleep]
		s.until("fall asleep", func() bool { return s.reached[event.Asleep] > before })
		s.expect(!s.holdsLease(s.nodes[0], group), "n1 woke with a lease")
		s.awaitLease(s.nodes[0], group)
	})
}

func TestLeaseReadHeldAcrossASplitIsRedirected(t *testing.T) {
	tellLeased(t, func(s *story, parent base.GroupID) {
		n1, n2, _ := s.three()
		// A slow query keeps n1 from applying the split that it commits.
		n1.delays = func(j job.Job) bool { run, ok := j.(*job.Run); return ok && run.Group == parent }
		s.submitLeaseRead(n1, parent)
		s.split(parent, middle)
		right := parent + 1
		s.until("split on n2", func() bool { return s.holds(n2, right) })
		s.overwrite(right)
		s.expect(!s.holds(n1, right) && s.leader(parent) == n1, "n1 is not a leader that has yet to split")

		read := s.submitLeaseRead(n1, parent)
		s.pass(s.tuning.Tick)
		n1.delays = nil
		result := s.resultOf(read)
		s.expect(result.Status == wire.WrongShard, "the old owner answered %+v", result)
	})
}

func TestLeaseOfAnAbsorbedShardServesNoRead(t *testing.T) {
	tellLeased(t, func(s *story, left base.GroupID) {
		n1, n2, _ := s.three()
		right := base.GroupID(s.succeeds(s.split(left, middle)).GetRight())
		s.lead(right, n1)
		s.lead(left, n2)
		s.awaitLease(n1, right)
		s.holdCommitFrom(n1, left, right)
		s.merge(left)
		s.until("merge on n2", func() bool { return !s.holds(n2, right) })
		s.overwrite(left)
		s.expectNoStaleAnswer(right)
	})
}
