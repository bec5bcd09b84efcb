package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func (s *story) frozen(n *node, group base.GroupID) bool { return s.onDisk(n, group).state.Frozen() }

// holdCommitFrom lets a node take part in a merge, and keeps the decision from it.
func (s *story) holdCommitFrom(n *node, left, right base.GroupID) *rule {
	return s.hold(func(p packet) bool {
		return p.Group == left && p.to == n && p.Kind == raft.MsgAppend && s.frozen(n, right)
	})
}

func (s *story) expectAborted(id uint64) {
	op := s.outcome(id)
	s.expect(op.GetState() == sharddpb.Operation_STATE_FAILED && len(s.shards()) == 2, "the merge ended as %v", op)
	s.arose(event.MergeProposed(pb.MergeStep_STEP_ABORT))
}

func TestReadHeldAcrossAMergeIsRedirected(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, _, n3 := s.three()
		left, right := s.twoShards()
		s.add(high)
		read, word := s.holdRead(n3, right, high)
		s.holdCommitFrom(n3, left, right)
		s.succeeds(s.merge(left))
		s.add(high)
		s.expectRedirected(read, word)
	})
}

func TestCommandLoggedBehindAFreezeIsNotRun(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, _ := s.three()
		left, right := s.twoShards()
		id := s.merge(left)
		s.until("propose the freeze", func() bool { return s.reached[event.MergeProposed(pb.MergeStep_STEP_FREEZE)] > 0 })
		command := s.pack(opAdd, high, 1, 1)
		s.resultOf(s.submitCommand(n1, right, command))
		s.expect(!s.ran(command.id), "a frozen shard ran a command")
		s.succeeds(id)
		s.expect(string(s.resultOf(s.submitCommand(n1, left, command)).Value) == "1", "the new owner did not run the retry")
	})
}

func TestAbsorbedReplicaGivesBackItsShareOfTheBacklog(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, n3 := s.three()
		left, right := s.twoShards()
		commit := s.holdCommitFrom(n3, left, right)
		word := s.hold(func(p packet) bool { return p.note.GetMergeDone() != nil })
		id := s.merge(left)
		s.until("freeze", func() bool { return s.frozen(n1, right) && s.frozen(n3, right) })

		s.pass(s.tuning.Tick) // n1 takes no other change until it has heard that the freeze is stored

		// One more entry reaches n3, which never hears that it has committed.
		logged := s.onDisk(n3, right).last()
		n1.do(n1.life, func() { _, _, _ = n1.life.host.Pin(right) })
		s.until("log one more entry", func() bool { return s.onDisk(n3, right).last() > logged })
		s.shun(n3, right)
		s.expect(n3.backlog() > 0, "n3 has nothing left to apply")

		s.lift(word, commit)
		s.succeeds(id)
		s.until("absorb the shard", func() bool { return !s.holds(n3, right) })
		s.until("give the backlog back", func() bool { return n3.backlog() == 0 })
	})
}

func TestMergeAbortsUnlessEveryRightReplicaIsFrozen(t *testing.T) {
	tell(t, 3, noDigests, func(s *story) {
		_, n2, n3 := s.three()
		left, right := s.twoShards()
		s.shun(n3, right)
		s.add(high)
		id := s.merge(left)
		s.until("freeze a majority", func() bool { return s.frozen(n2, right) })
		s.expectAborted(id)
		s.expect(s.add(high) == 2, "the right shard did not thaw")
	})
}

func TestAnswerToAnEarlierAttemptDoesNotCommitAMerge(t *testing.T) {
	tell(t, 3, noDigests, func(s *story) {
		n1, n2, n3 := s.three()
		left, right := s.twoShards()
		late := s.hold(func(p packet) bool {
			return p.from == n3 && p.note.GetMergeDone().GetStep() == pb.MergeStep_STEP_FREEZE
		})
		s.expectAborted(s.merge(left))
		s.lift(late)
		s.until("thaw", func() bool { return !s.frozen(n1, right) && !s.frozen(n2, right) && !s.frozen(n3, right) })

		// n3 never hears of the second freeze, and its answers to the first arrive now.
		s.shun(n3, right)
		id := s.merge(left)
		s.until("freeze a majority", func() bool { return s.frozen(n1, right) && s.frozen(n2, right) })
		s.replay(late)
		s.expectAborted(id)
	})
}

func TestCommandThatTheRightShardHasForgottenDoesNotRunAgainAfterAMerge(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.ReplyLife = 2 * time.Second }, func(s *story) {
		n1, _, _ := s.three()
		left, right := s.twoShards()
		command := s.pack(opAdd, high, 1, 1)
		s.resultOf(s.submitCommand(n1, right, command))
		s.pass(2 * s.tuning.ReplyLife)
		s.add(high) // Only the right shard has an entry, so only its horizon passes the command.
		s.succeeds(s.merge(left))

		// The retry is stamped by a leader whose clock is behind, so the stamp does not raise the horizon.
		for _, n := range s.nodes {
			n.wall.offset -= 2 * s.tuning.ReplyLife
		}
		retry := s.resultOf(s.submitCommand(s.leader(left), left, command))
		s.expect(retry.Status == wire.BadBirth, "the retry got %+v", retry)
		for _, n := range s.nodes {
			n.wall.offset += 2 * s.tuning.ReplyLife
		}
		s.expect(s.add(high) == 3, "the retry ran again")
	})
}

func TestRightShardThawsOnlyOnceTheAbortHasCommitted(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, n3 := s.three()
		left, right := s.twoShards()
		last := s.hold(func(p packet) bool {
			return p.from == n3 && p.note.GetMergeDone().GetStep() == pb.MergeStep_STEP_FREEZE
		})
		id := s.merge(left)
		s.until("freeze", func() bool { return len(last.caught) > 0 })

		// The deadline passes while the left shard can commit nothing.
		stuck := s.hold(func(p packet) bool { return p.Group == left && p.Kind == raft.MsgAppend })
		s.passTimeouts(5)
		s.expect(s.frozen(n1, right), "the right shard thawed before the merge was decided")
		s.replay(last)
		s.lift(stuck)
		s.expectAborted(id)
		s.add(high)
	})
}

func TestAbsorbedReplicaStaysUntilItsNodeHasAppliedTheMerge(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, _, n3 := s.three()
		left, right := s.twoShards()
		s.add(high)
		commit := s.holdCommitFrom(n3, left, right)
		s.succeeds(s.merge(left))
		s.restart(n3)
		s.passTimeouts(3)
		_, gone, _ := n3.life.host.Controller().Shard(right)
		s.expect(gone, "n3 has not heard that the shard is gone")
		s.expect(s.frozen(n3, right), "n3 deleted keys that it has yet to absorb")
		before := s.installs()
		s.lift(commit)
		s.until("apply the merge", func() bool { return s.caughtUp(n3, left) })
		s.expect(!s.holds(n3, right) && s.installs() == before, "n3 did not merge in place")
	})
}

func TestSnapshotThatSkipsAMergeDeletesTheAbsorbedReplica(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		_, _, n3 := s.three()
		left, right := s.twoShards()
		s.add(high)
		commit := s.holdCommitFrom(n3, left, right)
		s.succeeds(s.merge(left))
		s.strand(n3, left)
		s.lift(commit)
		n3.start()
		s.until("catch up", func() bool { return s.caughtUp(n3, left) })
		s.arose(event.SnapshotSkippedMerge)
	})
}

// TestAbortRacesCommitWhileLeadersChange cancels a merge and takes its leader away, a little later
// each time. Under load, the oracle would see an absorbed shard run anything more.
func TestAbortRacesCommitWhileLeadersChange(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		left, _ := s.twoShards()
		s.think = s.electionTimeout() / 4
		s.startWorkers()
		outcomes := map[sharddpb.Operation_State]int{}
		for round := range 16 {
			s.within("settle", s.operator.idle)
			begun := s.reached[event.MergeProposed(pb.MergeStep_STEP_BEGIN)]
			id := s.merge(left)
			s.until("begin", func() bool { return s.reached[event.MergeProposed(pb.MergeStep_STEP_BEGIN)] > begun })
			s.pass(time.Duration(round) * 2 * s.latency)

			controller, leader := s.operator.serving()[0], s.leader(left)
			controller.do(controller.life, func() {
				controller.life.host.Controller().CancelOperation(&sharddpb.CancelOperationRequest{Id: id, RequestId: []byte{byte(round)}}, func(*sharddpb.Operation, *refusal.Error) {})
			})
			if round%2 == 0 {
				s.restart(leader)
			} else {
				mend := s.cutOff(leader)
				s.passTimeouts(3)
				mend()
			}
			op := s.outcome(id)
			outcomes[op.GetState()]++
			merged := op.GetState() == sharddpb.Operation_STATE_DONE
			s.expect(merged == (len(s.shards()) == 1), "the merge ended as %v, with shards %v", op, s.shards())
			if s.add(high); merged {
				s.succeeds(s.split(left, middle))
			}
		}
		s.expect(len(outcomes) == 2, "the race always ended alike: %v", outcomes)
		s.arose(event.MergeProposed(pb.MergeStep_STEP_THAW))
	})
}

func TestOldReportDoesNotBringBackAMergedShard(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, n2, _ := s.three()
		reports := s.watch(func(p packet) bool { return p.note.GetReports() != nil })
		left, right := s.twoShards()
		s.lead(right, n2)
		s.succeeds(s.merge(left))
		s.lift(reports)
		s.expect(slices.ContainsFunc(reports.caught, func(p packet) bool {
			return slices.ContainsFunc(p.note.GetReports().GetReports(), func(r *pb.Report) bool {
				return r.GetLeading() && base.GroupID(r.GetShard().GetShard()) == right
			})
		}), "no report of the right shard was kept")

		s.restart(s.nodes...)
		s.until("elect a controller", func() bool { return s.operator.leader() != nil })
		for i := range reports.caught {
			reports.caught[i].to = s.operator.serving()[0]
		}
		s.replay(reports)
		s.passTimeouts(3)
		s.expect(slices.Equal(s.shards(), []base.GroupID{left}), "the shards are %v", s.shards())
	})
}

func TestFrozenReplicaThatIsCutOffSendsClientsElsewhere(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, n3 := s.three()
		left, right := s.twoShards()
		s.lead(left, n2)
		s.add(high)
		s.hold(func(p packet) bool { return p.from == n1 && p.note.GetMergeDone() != nil })
		s.merge(left)
		s.until("freeze", func() bool { return s.frozen(n1, right) })
		mend := s.cutOff(n1, n2, n3)
		s.expect(s.add(high) == 2 && s.frozen(n1, right), "the client did not get past the frozen replica")
		mend()
	})
}

func TestLeftShardTakesNoCommandUntilItHasDecided(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, _ := s.three()
		left, _ := s.twoShards()
		id := s.merge(left)
		s.until("propose to begin", func() bool { return s.reached[event.MergeProposed(pb.MergeStep_STEP_BEGIN)] > 0 })
		command := s.pack(opAdd, low, 1, 1)
		answer := s.submitCommand(n1, left, command)
		s.until("run the command", func() bool { return s.ran(command.id) })
		s.arose(event.Merged)
		s.expect(string(s.resultOf(answer).Value) == "1", "the command that waited was not answered")
		s.succeeds(id)
	})
}

// backlog returns the bytes of entries that a node counts as waiting to be applied.
func (n *node) backlog() int {
	budgets := n.life.host.Census().Budgets
	return budgets[slices.IndexFunc(budgets, func(b base.Budget) bool { return b.Name == "backlog" })].Used
}
