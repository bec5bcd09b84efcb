package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const year = 365 * 24 * time.Hour

func watchClocks(t *host.Tuning) { t.ClockSkew = host.DefaultTuning().ClockSkew }

// clockNoted reports whether the status asks for a node's clock to be set.
func (s *story) clockNoted(n *node) bool {
	c := s.operator.leader()
	return c != nil && slices.ContainsFunc(c.Status().GetNotes(), func(note string) bool { return strings.Contains(note, "clock of node "+n.name) })
}

func (s *story) expectTrueTime(group base.GroupID) {
	for index, meta := range s.oracle.group(group).metas {
		s.expect(meta.time < epoch.Add(s.now+time.Second), "entry %d took the shard's time to %v", index, meta.time.Std())
	}
}

func TestLeaderWhoseClockIsFarOffHandsOver(t *testing.T) {
	for name, jump := range map[string]time.Duration{"ahead": year, "behind": -year} {
		t.Run(name, func(t *testing.T) {
			tell(t, 3, watchClocks, func(s *story) {
				n1 := s.nodes[0]
				s.setRates(1, 1, 1)
				group := s.space()[0]
				s.fallAsleep(group)
				n1.wall.offset += jump
				s.until("hand over, and say why", func() bool { return s.leader(group) != n1 && s.leader(group) != nil && s.clockNoted(n1) })
				s.add(low)
				s.expectTrueTime(group)

				s.until("hand the controller over", func() bool { return s.operator.idle() && s.operator.serving()[0] != n1 })
				var why *refusal.Error
				request := &sharddpb.TransferRequest{RequestId: []byte("back"), Shard: uint64(group), To: n1.name}
				controller := s.operator.serving()[0]
				controller.do(controller.life, func() {
					controller.life.host.Controller().Transfer(request, func(_ *sharddpb.Operation, refused *refusal.Error) { why = refused })
				})
				s.until("refuse a transfer to n1", func() bool { return why != nil })
				s.expect(strings.Contains(why.GetMessage(), "clock"), "the refusal was: %v", why)

				n1.wall.offset -= jump
				s.until("trust the clock again", func() bool { return s.operator.leader() != nil && !s.clockNoted(n1) })
				s.lead(group, n1)
			})
		})
	}
}

func TestTransferEndsIfItsTargetsClockGoesWrong(t *testing.T) {
	tell(t, 3, watchClocks, func(s *story) {
		n1, n2, _ := s.three()
		s.setRates(1, 1, 1)
		s.space()
		s.lead(base.ControllerGroup, n1)
		unheard := s.shun(n2, base.ControllerGroup)
		id := s.transfer(base.ControllerGroup, n2)
		n2.wall.offset += year
		s.until("note the clock", func() bool { return s.clockNoted(n2) })
		s.lift(unheard)
		s.expect(s.outcome(id).GetState() == sharddpb.Operation_STATE_FAILED, "the transfer did not fail")
		n2.wall.offset -= year
	})
}

func TestSoleReplicaWhoseClockJumpsGoesByItsPeers(t *testing.T) {
	tell(t, 3, watchClocks, func(s *story) {
		s.setRates(1, 1, 1)
		group := s.createSpace(1)[0]
		s.add(low)
		n := s.leader(group)
		n.wall.offset += year
		// The turn that first reads the clock stamps this command.
		result := s.resultOf(s.submitCommand(n, group, s.pack(opAdd, low, 1, 1)))
		s.expectTrueTime(group)
		s.expect(string(result.Value) == "2", "the command ended as %+v", result)
	})
}
