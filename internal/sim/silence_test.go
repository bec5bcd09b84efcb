package sim

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/raft"
)

func TestAllGroupsOfASilentNodeElectAtOnce(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.NoSleep = true }, func(s *story) {
		n1, _, _ := s.three()
		groups := s.space("kb", "kc", "kd", "ke", "kf", "kg", "kh")
		mend, began := s.cutOff(n1), s.now
		s.until("elect other leaders", func() bool {
			return !slices.ContainsFunc(groups, func(g base.GroupID) bool { return s.leader(g) == n1 || s.leader(g) == nil })
		})
		took := s.now - began
		s.expect(took <= s.electionTimeout()+3*s.tuning.Tick, "the elections took %v", took)
		s.arose(event.LeaderWentSilent)
		mend()
	})
}

func TestAppendsStandInForMostHeartbeats(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		const ticks = 60
		n1, n2, _ := s.three()
		group := s.space()[0]
		beats := s.watch(func(p packet) bool { return p.Group == group && p.Kind == raft.MsgHeartbeat && p.between(n1, n2) })
		for began := s.now; s.now-began < ticks*s.tuning.Tick; {
			s.add(low)
			s.pass(s.tuning.Tick / 2)
		}
		sent := len(beats.caught)
		s.expect(sent >= ticks/4 && sent <= ticks/2, "%d heartbeats were sent in %d ticks", sent, ticks)
	})
}
