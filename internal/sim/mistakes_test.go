package sim

import (
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
)

// repairsAfter turns the balancer on. Its wait outlasts all that a story does without meaning to wait.
func repairsAfter(timeouts int) func(*host.Tuning) {
	return func(t *host.Tuning) {
		t.Balancing.Off, t.Balancing.RepairAfter = false, time.Duration(timeouts*t.ElectionTicks)*t.Tick
	}
}

func (s *story) awaitMembers(nodes ...*node) {
	s.within("have a full cluster with those members", func() bool {
		for _, n := range nodes {
			if !n.isMember() {
				return false
			}
		}
		return s.operator.leader().Status().GetFull() && s.operator.idle()
	})
}

func (s *story) expectKept(id base.NodeID) {
	s.until("find the controller", func() bool { return s.operator.leader() != nil })
	s.expect(!s.operator.leader().Retired(id), "node %d lost its name", id)
}

func TestNamesakeDuringARestart(t *testing.T) {
	t.Parallel()
	tell(t, 5, repairsAfter(30), func(s *story) {
		s.space()
		s.add(low)
		n1, n5 := s.nodes[0], s.nodes[4]
		own := n5.mount(n5.emptyDir(n1.name))
		n1.kill()
		s.passTimeouts(8)
		s.expectKept(n1.id)
		s.add(low)
		n1.start()
		n5.mount(own)
		s.awaitMembers(s.nodes...)
		s.expect(s.add(low) == 3, "a write was lost")
	})
}

func TestMissedMountsOnAShardsMajority(t *testing.T) {
	t.Parallel()
	tell(t, 5, repairsAfter(4), func(s *story) {
		s.succeeds(s.move(s.createSpace(3)[0], s.nodes[2:]...))
		s.add(low)
		n4, n5 := s.nodes[3], s.nodes[4]
		own4, own5 := n4.mount(n4.emptyDir(n4.name)), n5.mount(n5.emptyDir(n5.name))
		s.passTimeouts(12)
		s.expectKept(own4.id)
		s.expectKept(own5.id)
		n4.mount(own4)
		n5.mount(own5)
		s.awaitMembers(s.nodes...)
		s.expect(s.add(low) == 2, "a write was lost")
	})
}

// Were both refilled, the shard's majority would vanish when the mounts are put right.
func TestMissedMountsOneAfterAnother(t *testing.T) {
	t.Parallel()
	tell(t, 3, repairsAfter(60), func(s *story) {
		s.space()
		s.add(low)
		_, n2, n3 := s.three()
		own2 := n2.mount(n2.emptyDir(n2.name))
		s.awaitMembers(n2)
		own3 := n3.mount(n3.emptyDir(n3.name))
		s.passTimeouts(10)
		s.add(low)
		n2.mount(own2)
		n3.mount(own3)
		s.awaitMembers(s.nodes...)
		s.expect(s.add(low) == 3, "a write was lost")
	})
}

func TestMissedMountIsGivenNoShardsOnlyCopy(t *testing.T) {
	t.Parallel()
	tell(t, 3, repairsAfter(60), func(s *story) {
		n3 := s.nodes[2]
		own := n3.mount(n3.emptyDir(n3.name))
		s.awaitMembers(n3)
		s.createSpace(1, low, "ka2", middle, "kc", high)
		s.passTimeouts(10)
		n3.mount(own)
		s.awaitMembers(s.nodes...)
	})
}

func TestDisplacedNodeKeepsItsReplicaWhileTheShardIsDown(t *testing.T) {
	t.Parallel()
	tell(t, 5, repairsAfter(60), func(s *story) {
		group := s.createSpace(3)[0]
		s.succeeds(s.move(group, s.nodes[2:]...))
		s.add(low)
		n4, n5 := s.nodes[3], s.nodes[4]
		own := n5.mount(n5.emptyDir(n5.name))
		s.awaitMembers(n5)
		n4.kill()
		n5.mount(own)
		s.passTimeouts(5)
		s.expect(s.holds(n5, group), "n5 deleted its replica of a shard that has no majority")
		n4.start()
		s.awaitMembers(s.nodes...)
		s.expect(s.add(low) == 2, "a write was lost")
	})
}
