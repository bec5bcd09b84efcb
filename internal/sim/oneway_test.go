package sim

import (
	"strings"
	"testing"

	sharddpb "github.com/shardd/shardd/proto"
)

// In these stories a node can send but not receive. The controller hears its beats and takes it for live,
// so only a shard's leader can tell that waiting for it is of no use.

func TestMoveToNodesThatCanSendButNotReceiveIsUndone(t *testing.T) {
	for learners := 1; learners <= 2; learners++ {
		tell(t, 5, nil, func(s *story) {
			group := s.space()[0]
			s.add(low)
			for _, deaf := range s.nodes[3:][:learners] {
				s.hold(func(p packet) bool { return p.Group == group && p.to == deaf })
			}
			op := s.outcome(s.move(group, s.nodes[learners:][:3]...))
			undone := op.GetState() == sharddpb.Operation_STATE_FAILED && strings.Contains(op.GetError(), "did not answer")
			s.expect(undone, "with %d learners, the move ended as %v", learners, op)
			s.expect(s.add(low) == 2, "the shard did not stay where it was")
		})
	}
}

func TestUpgradePassesANodeThatCanSendButNotReceive(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, n3 := s.three()
		group := s.space()[0]
		s.roll(2, s.nodes...)
		s.lead(group, n1)
		orders := s.hold(func(p packet) bool { return p.note.GetOrder() != nil })
		id := s.request(upgradeTo(2))

		// The upgrade would wait for a node that has gone back to the old build, if that took part in the shard.
		deaf := s.hold(func(p packet) bool { return p.Group == group && p.to == n3 })
		n3.install(1)
		s.within("record the old build", func() bool { return s.recorded(n3) == 1 })
		s.lift(orders)
		s.add(low)
		s.succeeds(id)
		s.rollout.complete = 2
		s.lift(deaf)
		s.roll(2, n3)
	})
}
