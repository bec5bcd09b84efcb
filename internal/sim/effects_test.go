package sim

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// holdEvaluation keeps a node's next evaluation from running until release is called.
func (s *story) holdEvaluation(n *node, submit func()) (release func()) {
	out := false
	n.delays = func(j job.Job) bool {
		run, ok := j.(*job.Run)
		evaluates := ok && run.Evaluation != nil
		out = out || evaluates
		return evaluates
	}
	submit()
	s.until("begin an evaluation", func() bool { return out })
	return func() { n.delays = nil }
}

// holdCommits keeps a group's entries from reaching any follower. Its heartbeats go on.
func (s *story) holdCommits(group base.GroupID) *rule {
	return s.hold(func(p packet) bool { return p.Group == group && p.Kind == raft.MsgAppend })
}

func (s *story) awaitEntries(n *node, group base.GroupID, count uint64) {
	s.until("propose", func() bool { return s.status(n, group).GetLast() >= s.status(n, group).GetApplied()+count })
}

func TestNewLeaderEvaluatesOnlyOnceItHasAppliedItsLog(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		group := s.space()[0]
		s.add(low)
		// n2 comes to lead with an entry that it has not applied, and cannot commit its no-op.
		s.hold(func(p packet) bool { return p.Group == group && p.Kind == raft.MsgPreVote && p.from != n2 })
		replies := s.hold(func(p packet) bool { return p.Group == group && p.Kind == raft.MsgAppendReply })
		s.submitCommand(n1, group, s.pack(opAdd, low, 1, 1))
		s.awaitEntries(n1, group, 1)
		s.until("replicate", func() bool { return s.status(n2, group).GetLast() == s.status(n1, group).GetLast() })
		s.pass(10 * time.Millisecond)
		n1.kill()
		s.until("elect n2", func() bool { return s.leader(group) == n2 })
		answer := s.submitCommand(n2, group, s.pack(opAdd, low, 2, 1))
		s.pass(s.tuning.Tick)
		s.lift(replies)
		s.expect(string(s.resultOf(answer).Value) == "3", "the command did not see its predecessor")
	})
}

func TestSplitWinsOverAnEvaluationThatIsOut(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, group := s.nodes[0], s.space()[0]
		s.add(high)
		var increment *pending
		release := s.holdEvaluation(n1, func() { increment = s.startAdd(s.clients[0], high) })
		split := s.split(group, middle)
		s.awaitEntries(n1, group, 1)
		release()
		s.succeeds(split)
		s.expect(s.result(increment) == 2 && s.add(high) == 3, "the command did not run once, in the right half")
		s.arose(event.DeltaDropped)
	})
}

func TestDeltaOfADeposedLeaderIsDropped(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		group := s.space()[0]
		command := s.pack(opAdd, low, 1, 1)
		var answer *slip
		release := s.holdEvaluation(n1, func() { answer = s.submitCommand(n1, group, command) })
		s.lead(group, n2)
		s.expect(s.receipt(answer).GetRefusal().GetCode() == refusal.NotLeader, "the client was told %v", answer.receipt)
		s.add(low)
		release()
		s.lead(group, n1)
		s.expect(s.add(low) == 2 && !s.ran(command.id), "a refused command took effect")
	})
}

func TestRetryMeetsItsFirstAttemptInAPendingDelta(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, group := s.nodes[0], s.space()[0]
		held := s.holdCommits(group)
		command := s.pack(opAdd, low, 1, 1)
		first := s.submitCommand(n1, group, command)
		s.awaitEntries(n1, group, 1)
		retry := s.submitCommand(n1, group, command)
		s.awaitEntries(n1, group, 2)
		s.lift(held)
		s.expect(string(s.resultOf(first).Value) == "1" && string(s.resultOf(retry).Value) == "1", "the retry ran again")
		s.arose(event.DeltaFollowedAnother)
	})
}

func TestNothingTellsOfADeltaThatIsNotCommitted(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, group := s.nodes[0], s.space()[0]
		s.add(low)
		s.holdCommits(group)
		command := s.pack(opAdd, low, 1, 1)
		answers := []*slip{s.submitCommand(n1, group, command)}
		for i, other := range []packed{command, s.pack(opLook, low, 2, 1), s.pack(opSpoil, low, 3, 1)} {
			s.awaitEntries(n1, group, uint64(i+1))
			answers = append(answers, s.submitCommand(n1, group, other))
		}
		s.awaitEntries(n1, group, 4)
		s.expect(string(s.resultOf(s.submitRead(n1, group, low)).Value) == "1", "a read saw a pending delta")
		s.expect(!slices.ContainsFunc(answers, func(a *slip) bool { return a.receipt != nil }), "an answer left before its entry was applied")
		n1.kill()
		s.rules = nil
		s.expect(s.add(low) == 2, "the lost command took effect")
	})
}

// submitAdds puts one parcel of several adds into a node's hands.
func (s *story) submitAdds(n *node, group base.GroupID, count base.Seq) (answer *slip, first callID) {
	section, first := wire.BeginSection(nil, base.ClientID{2, byte(group)}, 1), callID(len(s.history.calls))
	key := []string{low, high}[slices.Index(s.shards(), group)]
	for seq := range count {
		id := s.clients[0].begin(opAdd, key)
		section = wire.AppendCall(section, seq+1, epoch.Add(s.now), opAdd, key, strconv.AppendInt(nil, int64(id), 10))
	}
	return s.submit(n, group, &sharddpb.Parcel{Commands: section}), first
}

func oneCallToADelta(t *host.Tuning) { t.EntryBytes, t.DeltasInFlight = 1, 1 }

func TestParcelThatIsPartlyInTheLogIsNeverCalledNotApplied(t *testing.T) {
	tell(t, 3, oneCallToADelta, func(s *story) {
		n1, group := s.nodes[0], s.space()[0]
		answer, first := s.submitAdds(n1, group, 50)
		s.until("commit the first call", func() bool { return s.ran(first) })
		defer s.cutOff(n1)()
		s.expect(s.receipt(answer).GetRefusal().GetCode() == refusal.Uncertain, "the client was told %v", answer.receipt)
	})
}

func TestShardsTakeTurnsWhenThereIsRoomForOneDelta(t *testing.T) {
	// Jobs take no time, so they run in the order in which they were handed out, and luck gives no shard a turn.
	oneDelta := func(p *plan) { oneCallToADelta(&p.tuning); p.tuning.DeltaBytes, p.syncTime = 1, 0 }
	tellWith(t, 3, oneDelta, func(s *story) {
		n1 := s.nodes[0]
		left, right := s.twoShards()
		flood, first := s.submitAdds(n1, left, 100)
		s.until("commit the first call", func() bool { return s.ran(first) })
		lone, _ := s.submitAdds(n1, right, 1)
		s.resultOf(lone)
		s.expect(!s.ran(first+10), "one shard kept the memory to itself")
		s.resultOf(flood)
	})
}

func TestTimerWaitsWhileItsHandlerIsMissing(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		const opWind, opChimes, key = "wind", "chimes", "clock"
		build := func(withHandler bool) definition.Machines {
			machines := newMachines(&s.oracle)
			m := (*machine.Machine)(machines[machineName])
			chimes := machine.NewValue[int](m, "chimes")
			machine.NewCommand(m, opChimes, func(tx *machine.Tx, _ callID) (int, error) { return chimes.Get(tx), nil })
			if withHandler {
				chime := machine.NewTimer(m, "chime", func(tx *machine.Tx) error {
					chimes.Set(tx, chimes.Get(tx)+1)
					return nil
				})
				machine.NewCommand(m, opWind, func(tx *machine.Tx, _ callID) (int, error) {
					chime.Set(tx, tx.Now().Add(10*time.Second))
					return 0, nil
				})
			}
			return machines
		}
		group, seq := s.space()[0], base.Seq(0)
		deploy := func(withHandler bool) {
			s.restartWith(build(withHandler), s.nodes...)
			s.add(low)
		}
		run := func(op string) string {
			seq++
			return string(s.resultOf(s.submitCommand(s.leader(group), group, s.pack(op, key, seq, seq))).Value)
		}
		named := func() bool {
			c := s.operator.leader()
			return c != nil && slices.ContainsFunc(c.Status().GetNotes(), func(note string) bool {
				return strings.Contains(note, `timer "chime" of key "clock"`)
			})
		}
		deploy(true)
		run(opWind)
		deploy(false)
		s.until("name the timer", named)
		s.expect(run(opChimes) == "0" && s.add(low) == 3, "the shard does not serve beside the timer")
		s.resultOf(s.submitRead(s.leader(group), group, key))
		s.until("stay full", func() bool { return s.operator.leader().Status().GetFull() })
		deploy(true)
		s.pass(time.Minute)
		s.expect(run(opChimes) == "1" && !named(), "the timer did not fire once its handler was back")
	})
}
