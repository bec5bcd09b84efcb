package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// repeat takes steps, with a pause after each, until the goal is met.
func (s *story) repeat(goal string, step func(), done func() bool) {
	for end := s.now + progressTimeouts*s.electionTimeout(); !done(); s.pass(time.Millisecond) {
		s.expect(s.now < end, "no progress: could not %s", goal)
		step()
	}
}

func (s *story) beginBackup() *archive {
	s.until("find the controller", func() bool { return s.operator.leader() != nil })
	return s.newArchive(s.operator.leader(), spaceName)
}

func (s *story) copyPart(a *archive) {
	parts := len(a.spaces[0].GetParts())
	s.repeat("copy a part", a.advance, func() bool { return len(a.spaces[0].GetParts()) > parts })
}

func (s *story) finishBackup(a *archive) *archive {
	s.repeat("finish the backup", a.advance, func() bool { return a.finished })
	return a
}

// loadUntil stores a restore's loads until so many are left.
func (s *story) loadUntil(r *restoration, left int) {
	s.repeat("store a load", r.load, func() bool { return len(r.loads) == left })
}

func (s *story) finishRestore(r *restoration) {
	s.loadUntil(r, 0)
	s.succeeds(r.op)
}

// countIn reads a key of a restored space.
func (s *story) countIn(r *restoration, key string) string {
	var outcome *route.Outcome
	request := countRequest(route.Query, sharddpb.Read_READ_LINEARIZABLE)
	request.Space, request.Key = r.name, key
	s.clients[1].call(request, s.patience, func(o route.Outcome) { outcome = &o })
	s.until("read a restored key", func() bool { return outcome != nil })
	s.must(outcome.Err)
	return string(outcome.Result)
}

func TestBackupWalksThroughMergesSplitsMovesAndCrashes(t *testing.T) {
	tellWith(t, 4, func(p *plan) { p.firstFormat = base.ClusterV1; shortLogs(&p.tuning) }, func(s *story) {
		left, _ := s.twoShards()
		s.add(low)
		s.add(high)
		s.startWorkers()
		a := s.beginBackup()
		s.copyPart(a)

		s.succeeds(s.merge(left))
		s.succeeds(s.split(left, high))
		s.copyPart(a)
		s.arose(backupResumed)

		s.repeat("begin the last part", a.advance, func() bool { return a.life != nil })
		s.restart(s.nodes...)
		moving := s.move(s.shards()[1], s.nodes[1:]...)
		s.finishBackup(a)
		s.succeeds(moving)
		s.expect(len(a.spaces[0].GetParts()) == 3, "the backup has %d parts", len(a.spaces[0].GetParts()))

		r := a.newRestoration()
		r.begin(s.request(r.request))
		s.finishRestore(r)
	})
}

func TestRestoreShowsNothingUntilItIsWhole(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		s.twoShards()
		s.add(low)
		s.add(high)
		s.add(high)
		a := s.finishBackup(s.beginBackup())
		// The backup is of a cluster whose revisions had run far ahead of this one's clock.
		a.spaces[0].Parts[0].Extent.Revision += uint64(time.Hour.Microseconds())
		s.add(low)

		r := a.newRestoration()
		r.begin(s.request(r.request))
		s.loadUntil(r, len(r.loads)-1)
		s.passTimeouts(2)
		n3 := s.nodes[2]
		n3.kill()
		s.loadUntil(r, 2)
		s.restart(s.nodes[:2]...)
		s.passTimeouts(4)
		s.loadUntil(r, 1)
		for _, n := range s.nodes[:2] {
			why := s.receipt(s.submitRead(n, s.oracle.lastGroup-1, low)).GetRefusal()
			s.expect(why != nil, "%s answered from a shard that is not open", n.name)
		}
		s.loadUntil(r, 0)
		n3.start()
		s.succeeds(r.op)
		s.expect(s.countIn(r, low) == "1" && s.countIn(r, high) == "2", "the restored keys are not those of the backup")
	})
}

func TestInterruptedRestoreIsReplacedCancelledOrForgotten(t *testing.T) {
	tell(t, 1, nil, func(s *story) {
		s.createSpace(1, middle)
		s.add(high)
		r := s.finishBackup(s.beginBackup()).newRestoration()
		interrupt := func() uint64 {
			r.begin(s.request(r.request))
			s.loadUntil(r, 1)
			return r.op
		}
		fails := func(op uint64, reason string) {
			why := s.outcome(op).GetError()
			s.expect(strings.Contains(why, reason), "operation %d ended with %q, not %q", op, why, reason)
			_, refused := s.operator.leader().RestoredShard(base.OpID(op), 0)
			s.expect(refused != nil && refused.GetCode() == refusal.Conflict, "operation %d still takes loads: %v", op, refused)
		}
		first, second := interrupt(), interrupt()
		fails(first, "a later restore took its place")
		_, why := s.operator.leader().ListShards(&sharddpb.ListShardsRequest{Space: r.name})
		s.expect(why != nil && strings.Contains(why.Error(), "ops cancel"), "a hidden space is refused with %v", why)
		s.request(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
			c.CancelOperation(&sharddpb.CancelOperationRequest{RequestId: id, Id: second}, reply)
		})
		fails(second, "cancelled")
		third := interrupt()
		s.pass(10 * time.Minute)
		fails(third, "no data came")
		interrupt()
		s.finishRestore(r)
		s.expect(s.countIn(r, high) == "1", "the restored key is not that of the backup")
	})
}

func TestUpgradeInTheMiddleOfARestoreReachesItsShards(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		s.twoShards()
		s.add(low)
		s.add(high)
		r := s.finishBackup(s.beginBackup()).newRestoration()
		s.roll(2, s.nodes...)
		r.begin(s.request(r.request))
		s.loadUntil(r, len(r.loads)-1)
		upgrading := s.request(upgradeTo(2))
		s.passTimeouts(2)
		s.finishRestore(r)
		s.succeeds(upgrading)
		s.awaitVersion(2, s.oracle.lastGroup-1, s.nodes...)
		s.awaitVersion(2, s.oracle.lastGroup, s.nodes...)
		s.expect(s.countIn(r, low) == "1" && s.countIn(r, high) == "1", "the restored keys are not those of the backup")
	})
}
