package sim

import (
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// holdRead starts a read on a follower, and keeps back the leader's word that it may go ahead.
func (s *story) holdRead(n *node, group base.GroupID, key string) (*slip, *rule) {
	word := s.hold(func(p packet) bool { return p.Group == group && p.to == n && p.Kind == raft.MsgReadIndexReply })
	read := s.submitRead(n, group, key)
	s.until("confirm the read", func() bool { return len(word.caught) > 0 })
	return read, word
}

func (s *story) expectRedirected(read *slip, word *rule) {
	s.expect(read.receipt == nil, "the read was not held: %v", read.receipt)
	s.replay(word)
	result := s.resultOf(read)
	s.expect(result.Status == wire.WrongShard && len(read.receipt.GetRoutes()) > 0, "the old owner answered %+v", result)
}

func TestReadHeldAcrossASplitIsRedirected(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, _, n3 := s.three()
		parent := s.space()[0]
		s.add(high)
		read, word := s.holdRead(n3, parent, high)
		s.succeeds(s.split(parent, middle))
		s.add(high)
		s.expectRedirected(read, word)
	})
}

func TestVoteInAChildsElectionBeforeTheSplitStands(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		_, n2, n3 := s.three()
		parent := s.space()[0]
		behind := s.shun(n3, parent)
		s.hold(func(p packet) bool { return p.Group > parent && p.Kind == raft.MsgVote && p.to == n2 }) // n3 must decide it
		child := base.GroupID(s.succeeds(s.split(parent, middle)).GetRight())
		vote := s.onDisk(n3, child).hard
		s.expect(vote.Vote != 0 && !s.holds(n3, child), "n3 did not vote ahead of the split")

		s.shun(n3, child)
		s.restart(n3)
		s.lift(behind)
		s.until("apply the split", func() bool { return s.holds(n3, child) })
		s.arose(event.RightHalfKeepsTerm)
		s.pass(s.tuning.Tick)
		s.restart(n3)
		s.pass(s.tuning.Tick) // its peers vouch for it

		answers := s.watch(func(p packet) bool { return p.Group == child && p.Kind == raft.MsgVoteReply })
		rival := wire.Envelope{Group: child, Message: raft.Message{
			Kind: raft.MsgVote, From: s.member(n2, child), To: s.member(n3, child), Term: vote.Term,
			Log: raft.EntryID{Index: base.InitialIndex, Term: base.InitialTerm},
		}}
		s.expect(rival.From.Replica != vote.Vote, "n3 voted for n2")
		n3.do(n3.life, func() { n3.life.host.Receive(n2.id, wire.Frame{Messages: []wire.Envelope{rival}}) })
		s.until("answer the rival", func() bool { return len(answers.caught) > 0 })
		s.expect(answers.caught[0].Refused, "n3 voted twice")
	})
}

// ranForUsers counts the moment after each write to a user's shard.
func ranForUsers(j job.Job, ran bool) bool { return ran && ofUsers(j, ran) }

// TestPowerFailsAfterEachWriteOfASplitOrAMerge splits and merges in turn. The oracle sees to it that
// no node ever stores a mixture of the shards before and after.
func TestPowerFailsAfterEachWriteOfASplitOrAMerge(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		left := s.space()[0]
		eachMoment(t, 20, func(moment int) (came bool) {
			interrupt := func(start func() uint64) *sharddpb.Operation {
				count := s.add(high)
				s.within("settle", func() bool { return s.operator.idle() && s.tidy() })
				f := s.crashAt(moment, s.nodes, ranForUsers, s.nodes...)
				id := start()
				s.pass(s.electionTimeout() / 2)
				s.endFaults()
				op := s.outcome(id)
				s.expect(s.add(high) == count+1, "a write was lost at moment %d of: %s", moment, op.GetPlan())
				came = came || f.blown
				return op
			}
			op := interrupt(func() uint64 { return s.split(left, middle) })
			s.expect(len(s.shards()) == 2, "the split ended as %v", op)
			op = interrupt(func() uint64 { return s.merge(left) })
			merged := op.GetState() == sharddpb.Operation_STATE_DONE
			s.expect(merged == (len(s.shards()) == 1), "the merge ended as %v, with shards %v", op, s.shards())
			if !merged {
				s.succeeds(s.merge(left))
			}
			return came
		})
		s.arose(crashedInSplit)
		s.arose(startFinishedChange)
	})
}

func TestNodeThatMissedSplitsAndAMergeCatchesUpFromSnapshots(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		_, _, n3 := s.three()
		left, right := s.twoShards()
		s.add(high)
		// A merge needs every replica, so n3 is lost only once it has done its part.
		commit := s.holdCommitFrom(n3, left, right)
		s.hold(func(p packet) bool { return p.to == n3 && p.Group > right })
		s.succeeds(s.merge(left))
		n3.kill()
		s.lift(commit)
		for _, at := range []string{high, "kc", low} {
			s.add(at)
			s.succeeds(s.split(left, at))
		}
		s.strand(n3, left)
		s.expect(s.holds(n3, right), "n3 did not miss the merge")

		s.rules = nil
		n3.start()
		for _, group := range s.shards() {
			s.within("catch up", func() bool { return s.caughtUp(n3, group) })
		}
		s.arose(event.SnapshotSkippedSplit)
	})
}

func TestReplicaThatLoggedASplitAppliesItBeforeASnapshot(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		n1, n2, n3 := s.three()
		parent := s.space()[0]
		s.strand(n3, parent)
		s.fallAsleep(parent)
		// n2 logs the split, which commits it, and never gets to apply it. n3 skips it.
		n2.delays = func(j job.Job) bool { save, ok := j.(*job.Save); return ok && splits(save) }
		apart := s.hold(func(p packet) bool { return p.Group > parent })
		id := s.split(parent, middle)
		s.until("split on n1", func() bool { return s.onDisk(n1, parent).state.Span.End != "" })
		n2.kill()
		n2.delays = nil
		n3.start()
		s.add(low)
		s.until("truncate past the split", func() bool { return s.onDisk(n3, parent).base.Index > s.onDisk(n2, parent).last() })

		n1.kill()
		s.lift(apart)
		n2.start()
		s.expect(s.add(high) == 2, "the right half lost a write")
		s.arose(event.SnapshotAwaitsSplit)
		n1.start()
		s.succeeds(id)
	})
}

func TestParentKeepsItsLogWhileTheRightHalfHasOneCopy(t *testing.T) {
	tell(t, 3, shortLogs, func(s *story) {
		n1, n2, n3 := s.three()
		parent := s.space()[0]
		s.add(high)
		s.fallAsleep(parent)
		n3.kill()
		// n2 logs the split, which commits it, and never gets to apply it.
		n2.delays = func(j job.Job) bool { save, ok := j.(*job.Save); return ok && splits(save) }
		id := s.split(parent, middle)
		s.until("split on n1", func() bool { return s.onDisk(n1, parent).state.Span.End != "" })
		s.add(low)
		s.passTimeouts(3)
		n2.kill()
		s.expect(s.onDisk(n2, parent).state.Span.End == "", "n2 has a copy too")

		n3.start()
		s.expect(s.add(high) == 2, "the right half lost a write")
		s.succeeds(id)
		s.expect(s.reached[event.SnapshotSkippedSplit] == 0, "n3 was sent a snapshot")
	})
}
