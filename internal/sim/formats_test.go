package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// tellOld plays a story in a cluster that the last release founded, whose version rises by itself after riseAfter.
func tellOld(t *testing.T, play func(s *story)) {
	t.Helper()
	tellWith(t, 3, func(p *plan) { p.firstFormat, p.tuning.Balancing.RiseAfter = base.ClusterV1, riseAfter }, play)
}

const riseAfter = 20 * time.Second

func (s *story) giveRelease(format base.ClusterVersion, nodes ...*node) {
	for _, n := range nodes {
		n.runRelease(format)
		s.passTimeouts(2)
		s.within("settle", s.operator.idle)
	}
}

func (s *story) upgradeCluster(hold bool) uint64 {
	return s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Upgrade(&sharddpb.UpgradeRequest{RequestId: id, Cluster: true, Hold: hold}, reply)
	})
}

func (s *story) awaitNewestFormat() {
	s.until("raise every replica", func() bool { return s.formats.raised && !s.storesFormat(base.ClusterV1) })
}

func TestNewClusterStartsAtTheNewestVersion(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		group := s.space()[0]
		s.expect(s.operator.leader().Status().GetClusterVersion() == uint32(base.NewestClusterVersion), "the status is %v", s.operator.leader().Status())
		for _, id := range []base.GroupID{base.ControllerGroup, group} {
			s.expect(s.oracle.group(id).metas[base.InitialIndex].format == base.NewestClusterVersion, "shard %d began in an old format", id)
		}
	})
}

func TestClusterVersionRisesOnceEveryNodeHasLongBeenAble(t *testing.T) {
	tellOld(t, func(s *story) {
		n1, n2, n3 := s.three()
		s.twoShards()
		s.add(low)
		s.giveRelease(base.ClusterV2, n1, n2)
		s.lead(base.ControllerGroup, n1)
		s.pass(2 * riseAfter)
		var why *refusal.Error
		n1.do(n1.life, func() {
			n1.life.host.Controller().Upgrade(&sharddpb.UpgradeRequest{Cluster: true}, func(_ *sharddpb.Operation, refused *refusal.Error) { why = refused })
		})
		s.until("refuse to raise the version", func() bool { return why != nil })
		s.expect(strings.Contains(why.GetMessage(), "newer build on n3"), "the refusal was: %v", why)

		s.giveRelease(base.ClusterV2, n3)
		s.pass(riseAfter / 2)
		s.giveRelease(base.ClusterV1, n3)
		s.giveRelease(base.ClusterV2, n3)
		s.pass(riseAfter / 2)
		s.expect(!s.formats.raised, "the rollback did not start the wait again")
		s.awaitNewestFormat()
		s.expect(s.add(low) == 2, "the key did not survive")
	})
}

func TestHoldOutlastsALeaderOfTheLastRelease(t *testing.T) {
	tellOld(t, func(s *story) {
		n1, n2, n3 := s.three()
		s.space()
		s.giveRelease(base.ClusterV2, n1)
		s.lead(base.ControllerGroup, n1)
		s.succeeds(s.upgradeCluster(true))
		s.lead(base.ControllerGroup, n2)
		s.giveRelease(base.ClusterV2, n3, n2)
		s.pass(2 * riseAfter)
		s.expect(!s.formats.raised && s.operator.leader().Status().GetClusterVersionHeld(), "the hold was lost")
		s.succeeds(s.upgradeCluster(false))
		s.awaitNewestFormat()
	})
}

func TestSplitAndMergeKeepTheFormat(t *testing.T) {
	tellOld(t, func(s *story) {
		group := s.space()[0]
		s.add(low)
		s.add(high)
		s.giveRelease(base.ClusterV2, s.nodes...)
		s.succeeds(s.upgradeCluster(false))
		right := base.GroupID(s.succeeds(s.split(group, middle)).GetRight())
		s.expect(s.oracle.group(right).metas[base.InitialIndex].format == base.ClusterV2, "the right half began in the old format")
		s.succeeds(s.merge(group))
		s.awaitNewestFormat()
	})
}

func TestFormatWaitsUntilTheReplicasHaveBeenCompared(t *testing.T) {
	tellOld(t, func(s *story) {
		group := s.space()[0]
		s.add(low)
		unanswered := s.hold(func(p packet) bool { return p.note.GetDigestAnswer().GetAsk().GetShard() == uint64(group) })
		s.giveRelease(base.ClusterV2, s.nodes...)
		id := s.upgradeCluster(false)
		s.passTimeouts(5)
		s.expect(s.onDisk(s.leader(group), group).state.Format == base.ClusterV1, "the shard switched with no word from its replicas")
		s.lift(unanswered)
		s.succeeds(id)
	})
}

func TestFormatDoesNotWaitForANodeThatCannotHear(t *testing.T) {
	tellOld(t, func(s *story) {
		n1, _, n3 := s.three()
		s.space()
		s.add(low)
		s.giveRelease(base.ClusterV2, s.nodes...)
		s.hold(func(p packet) bool { return p.to == n3 })
		s.restart(n1) // The next leader has compared nothing yet.
		s.succeeds(s.upgradeCluster(false))
	})
}
