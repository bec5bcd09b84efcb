package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestOldMessagesOfAReplicaThatMovedAwayAndBackCountForNothing(t *testing.T) {
	tell(t, 4, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		old := s.member(n3, group)
		past := s.watch(func(p packet) bool { return p.Group == group && (p.From == old || p.To == old) })
		s.lead(group, n3)
		s.add(low)
		s.lead(group, n1)
		s.succeeds(s.move(group, n1, n2, s.nodes[3]))
		s.within("delete the old replica", s.tidy)
		s.lift(past)
		s.restart(n3)
		s.replay(past)
		s.expect(s.status(n3, group) == nil, "the old replica came back")

		s.succeeds(s.move(group, n1, n2, n3))
		s.expect(s.member(n3, group) != old && s.leader(group) == n1, "n3 has its old ID, or n1 does not lead")
		s.shun(n2, group)
		s.shun(n3, group)
		before, elections := s.status(n3, group), s.elections(group)
		read := s.submitRead(n1, group, low)
		s.replay(past)
		s.pass(s.electionTimeout() / 2)
		after := s.status(n3, group)
		s.expect(read.receipt == nil, "the old replica made a quorum: %v", read.receipt)
		s.expect(after.GetReplica() == before.GetReplica() && after.GetTerm() == before.GetTerm() && after.GetLast() == before.GetLast() &&
			s.elections(group) == elections, "n3 went from %v to %v", before, after)
	})
}

// TestControllersLeaderDiesAtEachStepOfEachOperation takes a step to be a write to the controller's log.
func TestControllersLeaderDiesAtEachStepOfEachOperation(t *testing.T) {
	logged := func(j job.Job, _ bool) bool {
		return j.Pool() == job.Log && concerns(j, func(group base.GroupID) bool { return group == base.ControllerGroup })
	}
	tell(t, 4, nil, func(s *story) {
		group := s.space()[0]
		eachMoment(t, 6, func(moment int) (came bool) {
			interrupt := func(start func() uint64) *sharddpb.Operation {
				s.add(high)
				s.within("settle", func() bool { return s.operator.idle() && s.tidy() })
				f := s.crashAt(moment, s.operator.serving(), logged)
				id := start()
				s.passTimeouts(1)
				s.endFaults()
				for _, n := range s.nodes {
					n.trap = nil
				}
				came = came || f.blown
				return s.outcome(id)
			}
			there := s.nodes[moment%2:][:3]
			interrupt(func() uint64 { return s.split(group, middle) })
			s.expect(len(s.shards()) == 2, "the split failed")
			interrupt(func() uint64 { return s.move(group, there...) })
			s.expect(s.holds(there[0], group) && s.holds(there[2], group), "the move failed")
			interrupt(func() uint64 {
				if s.leader(group) == there[1] {
					return s.transfer(group, there[2])
				}
				return s.transfer(group, there[1])
			})
			if op := interrupt(func() uint64 { return s.merge(group) }); op.GetState() != sharddpb.Operation_STATE_DONE {
				s.succeeds(s.merge(group))
			}
			return came
		})
	})
}

func TestMoveEndsWhileALoneVoterOutrunsItsLearners(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.InflightBytes, t.AppendBytes = 2000, 1 }, func(s *story) {
		group := s.createSpace(1)[0]
		s.latency = 30 * time.Millisecond
		n, busy, seq := s.leader(group), true, base.Seq(0)
		var write func()
		write = func() {
			if seq++; busy {
				section := wire.BeginSection(nil, base.ClientID{1}, seq)
				// A long key makes a large entry.
				key := errandKey(0) + strings.Repeat("-", 200)
				s.submit(n, group, &sharddpb.Parcel{Commands: wire.AppendCall(section, seq, epoch.Add(s.now), opDisarm, key, []byte("0"))})
				s.after(5*time.Millisecond, write)
			}
		}
		write()
		s.succeeds(s.move(group, s.nodes...))
		busy = false
		s.arose(event.LearnersThrottle)
	})
}

func TestCandidateThatIsCutOffDoesNotHideTheLeaderFromTheController(t *testing.T) {
	tell(t, 4, nil, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		s.lead(base.ControllerGroup, n3)
		s.lead(group, n1)
		// n1's word that it no longer leads is late, and meanwhile it starts an election that nobody hears of.
		late := s.hold(func(p packet) bool { return p.from == n1 && p.note.GetReports() != nil })
		s.lead(group, n2)
		term := s.status(n2, group).GetTerm()
		s.hold(func(p packet) bool {
			campaigns := s.status(n1, group).GetTerm() > term
			return p.Group == group && p.touches(n1) && campaigns
		})
		back := s.transfer(group, n1)
		s.until("campaign", func() bool { return s.status(n1, group).GetTerm() > term })
		s.lift(late)
		s.within("give the transfer up", func() bool { return s.outcome(back) != nil })
		s.passTimeouts(2)
		list, _ := s.operator.leader().ListShards(&sharddpb.ListShardsRequest{})
		s.expect(list.GetShards()[0].GetLeader() == n2.name, "the controller lists %v", list.GetShards()[0])
		s.rules = nil
	})
}
