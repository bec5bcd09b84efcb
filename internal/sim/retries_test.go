package sim

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// loseReply has the second client increment a key, and hear nothing more until mend is called.
func (s *story) loseReply(key string) (increment *pending, mend func()) {
	c := s.clients[1]
	s.result(s.startAdd(c, key)) // it connects
	mend = s.sever(func(_, to int) bool { return to == c.place })
	increment = s.startAdd(c, key)
	s.until("apply the increment", func() bool { return s.ran(increment.id) })
	return increment, mend
}

func TestRetryGetsTheFirstResultWhereverItsShardHasGone(t *testing.T) {
	for _, change := range []struct {
		name  string
		start func(s *story, left, right base.GroupID) uint64
	}{
		{"split", func(s *story, _, right base.GroupID) uint64 { return s.split(right, high) }},
		{"merge", func(s *story, left, _ base.GroupID) uint64 { return s.merge(left) }},
		{"move", func(s *story, _, right base.GroupID) uint64 { return s.move(right, s.nodes[3]) }},
	} {
		t.Run(change.name, func(t *testing.T) {
			tell(t, 4, nil, func(s *story) {
				left, right := s.twoShards()
				increment, mend := s.loseReply(high)
				s.succeeds(change.start(s, left, right))
				s.restart(s.nodes...) // the record must be on disk too
				s.expect(s.add(high) == 3 && increment.outcome == nil, "the reply was not lost")
				mend()
				s.expect(s.result(increment) == 2, "the retry did not get the first result")
				s.expect(s.add(high) == 4, "the retry ran again")
			})
		})
	}
}

func TestWriteOverwrittenOnItsLeaderIsNeverCalledNotApplied(t *testing.T) {
	tell(t, 5, func(t *host.Tuning) { t.NoSleep = true }, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.createSpace(5)[0]
		s.lead(group, n1)
		s.add(low)
		s.pass(s.tuning.Tick)

		// The entry reaches only n2. Then n3 wins, and its no-op reaches only n1.
		candidate := n3
		s.hold(func(p packet) bool { return p.Group == group && p.Kind == raft.MsgPreVote && p.from != candidate })
		first := s.hold(func(p packet) bool {
			return p.Group == group && p.from == n1 && p.to != n2 && p.Kind != raft.MsgAppendReply
		})
		s.hold(func(p packet) bool { return p.Group == group && p.from == n3 && p.to != n1 && p.Kind == raft.MsgAppend })
		command := s.pack(opAdd, low, 1, 1)
		answer := s.submitCommand(n1, group, command)
		s.until("overwrite the entry", func() bool { return s.reached[entryOverwritten] > 0 })
		code := s.receipt(answer).GetRefusal().GetCode()
		s.expect(code == refusal.Uncertain && !s.ran(command.id), "the client was told %v", answer.receipt)

		candidate = n2
		n3.kill()
		s.lift(first)
		s.until("apply the entry after all", func() bool { return s.ran(command.id) })
	})
}

func TestRetriesOutOfOrderAfterAFailoverApplyOnce(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, _, _ := s.three()
		group := s.space()[0]
		var commands []packed
		for seq := range base.Seq(4) {
			commands = append(commands, s.pack(opAdd, low, seq+1, 1))
		}
		count := func(i int) string {
			return string(s.resultOf(s.submitCommand(s.leader(group), group, commands[i])).Value)
		}
		s.expect(count(0) == "1" && count(2) == "2", "the first attempts did not run")
		n1.kill()
		s.until("fail over", func() bool { return s.leader(group) != nil })
		for _, retry := range []struct{ command, want int }{{3, 3}, {2, 2}, {1, 4}, {0, 1}, {3, 3}, {1, 4}} {
			got := count(retry.command)
			s.expect(got == strconv.Itoa(retry.want), "command %d returned %s, not %d", retry.command, got, retry.want)
		}

		// The client is done with all four, and one more copy of the first turns up.
		s.resultOf(s.submitCommand(s.leader(group), group, s.pack(opAdd, low, 5, 5)))
		late := s.resultOf(s.submitCommand(s.leader(group), group, commands[0]))
		s.expect(late.Status == wire.Forgotten && s.add(low) == 6, "a command below the low-water mark got %+v", late)
	})
}

func TestClientIdlePastTheHorizonWorksAndItsOldCommandIsUnknown(t *testing.T) {
	tell(t, 3, func(t *host.Tuning) { t.ReplyLife = 2 * time.Second }, func(s *story) {
		s.space()
		old, mend := s.loseReply(low)
		s.pass(2 * s.tuning.ReplyLife)
		s.add(low) // the horizon moves only with an entry
		mend()
		fresh := s.startAdd(s.clients[1], low)
		s.expect(s.result(fresh) == 4, "the new command did not run, or the old one ran again")
		err := s.await(old)
		s.expect(errors.Is(err, calling.ErrUnknownOutcome), "the old command ended with %v", err)
		s.arose(birthRefused)
	})
}
