package sim

import (
	"errors"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/calling"
	sharddpb "github.com/shardd/shardd/proto"
)

// nearlyFill leaves the nodes' disks nearly full, with that much free, and lets their peers hear of it.
func (s *story) nearlyFill(free uint64, nodes ...*node) {
	for _, n := range nodes {
		n.setDisk(true, free)
	}
	s.passTimeouts(1)
}

func (s *story) expectNoRoom(p *pending) {
	err := s.await(p)
	s.expect(errors.Is(err, calling.ErrNotApplied) && strings.Contains(err.Error(), " full"), "a write returned %v", err)
}

func TestNearlyFullDisksTakeDeletesAndNothingElse(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.space()
		s.add(low)
		s.nearlyFill(lowReserve, s.nodes...)
		s.expectNoRoom(s.startAdd(s.clients[0], high))
		// These share a parcel, and each has its own fate.
		add, reset := s.startAdd(s.clients[0], high), s.startReset(low)
		s.expectNoRoom(add)
		s.expect(s.result(reset) == 1, "the key was not deleted")

		s.nearlyFill(spentReserve, s.nodes...)
		s.expectNoRoom(s.startReset(low))
		s.emptyDisks()
		s.expect(s.add(low) == 1 && s.add(high) == 1, "a refused write was applied, or the delete was not")
	})
}

func TestKeysExpireOnNearlyFullDisks(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		s.errand(opExpire, int(3*s.electionTimeout().Milliseconds()))
		s.nearlyFill(lowReserve, s.nodes...)
		s.expect(s.seesErrandKey(s.leader(group), group, sharddpb.Read_READ_STALE, true), "the key has expired too soon")
		s.passTimeouts(3)
		s.expect(!s.seesErrandKey(s.leader(group), group, sharddpb.Read_READ_STALE, true), "the key has not expired")
		s.emptyDisks()
	})
}

// emptyDisks frees every node's disk, and lets its peers hear of it.
func (s *story) emptyDisks() {
	for _, n := range s.nodes {
		n.setDisk(false, 0)
	}
	s.pass(s.tuning.Tick)
}

func TestEntryThatAFullFollowerDroppedDoesNotBlockADelete(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.lead(group, n1)
		s.nearlyFill(ampleReserve, n3)
		s.add(low)
		s.until("a follower with an ample reserve has the entry", func() bool { return s.caughtUp(n3, group) })

		s.nearlyFill(lowReserve, n3)
		s.add(low)
		s.passTimeouts(1)
		s.expect(!s.caughtUp(n3, group), "a follower that is not needed has spent its reserve")

		s.nearlyFill(spentReserve, n2)
		s.expect(s.result(s.startReset(low)) == 2, "the key was not deleted")
		s.passTimeouts(1)
		s.expect(!s.caughtUp(n2, group), "a follower with no reserve took the entry")
		s.emptyDisks()
	})
}

func TestLeaderWithNoReserveHandsOverToOneThatHasSome(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		s.lead(s.space()[0], n1)
		s.add(low)
		s.nearlyFill(lowReserve, n2, n3)
		s.nearlyFill(spentReserve, n1)
		s.expect(s.result(s.startReset(low)) == 1, "the key was not deleted")
		s.emptyDisks()
	})
}

func TestFullFollowerThatFellBehindGetsTheDeletesInASnapshot(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		n1, _, n3 := s.three()
		group := s.space()[0]
		s.lead(group, n1)
		s.add(low)
		s.nearlyFill(spentReserve, n3)
		s.strand(n3, group)
		s.restart(n3)
		s.passTimeouts(3)
		s.expect(!s.caughtUp(n3, group), "a node with no reserve took a snapshot")
		s.nearlyFill(lowReserve, n3)
		s.until("the follower has caught up", func() bool { return s.caughtUp(n3, group) })
		s.emptyDisks()
	})
}
