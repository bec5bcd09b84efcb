package sim

import (
	"testing"

	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/wire"
)

func TestFollowerLetsCommandsGatherOnlyWhileNothingWaits(t *testing.T) {
	const gatherTimeouts = 5
	tune := func(t *host.Tuning) {
		t.NoDigests, t.NoSleep = true, true
		t.GatherBytes, t.GatherTicks = 1<<20, gatherTimeouts*t.ElectionTicks
	}
	tell(t, 3, tune, func(s *story) {
		_, n2, n3 := s.three()
		group := s.space()[0]
		lags := func(n *node) bool { return s.status(n, group).GetApplied() < s.status(n, group).GetCommit() }
		s.add(low)
		s.add(low)
		s.passTimeouts(1)
		s.expect(lags(n2) && lags(n3), "a follower applied commands that nothing waited for")

		read := s.resultOf(s.submitRead(n2, group, low))
		s.expect(read.Status == wire.OK && !lags(n2), "a read did not make its follower apply: status %d", read.Status)
		s.expect(lags(n3), "the other follower applied too")

		s.passTimeouts(gatherTimeouts)
		s.expect(!lags(n3), "commands gathered for longer than their limit")
	})
}
