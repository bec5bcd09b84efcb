package raft_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// These tests hand one replica messages that a script's well-behaved peers would not send.

func member(n int) base.Member { return base.Member{Node: base.NodeID(n), Replica: base.ReplicaID(n)} }

func id(index base.Index, term base.Term) raft.EntryID { return raft.EntryID{Index: index, Term: term} }

func threeVoters() base.Config {
	return base.Config{Index: 1, Voters: []base.Member{member(1), member(2), member(3)}, NextReplica: 4}
}

// follower returns n1 in term 2, with an empty log after 1@1.
func follower() *raft.Raft {
	opts := testOptions(1)
	return raft.New(&opts, member(1), threeVoters(), raft.Stored{Hard: raft.HardState{Term: 2}, Base: id(1, 1)})
}

// elected returns n1 as the leader of term 3, with its no-op at 2 applied and matched by n2.
func elected() *raft.Raft {
	r := follower()
	r.Campaign()
	for _, kind := range []raft.MessageKind{raft.MsgPreVoteReply, raft.MsgVoteReply, raft.MsgAppendReply} {
		r.Step(raft.Message{Kind: kind, From: member(2), To: member(1), Term: 3, Log: id(2, 0)})
		r.Synced(ready(r).WriteSeq)
	}
	r.Applied(2)
	ready(r)
	return r
}

func ready(r *raft.Raft) (out raft.Ready) {
	r.Ready(&out)
	return out
}

// appendFrom makes an append of n entries of the sender's term.
func appendFrom(sender int, term base.Term, after raft.EntryID, n base.Index, commit base.Index) raft.Message {
	m := raft.Message{Kind: raft.MsgAppend, From: member(sender), To: member(1), Term: term, Log: after, Commit: commit}
	for i := range n {
		m.Entries = append(m.Entries, raft.Entry{EntryID: id(after.Index+1+i, term), Kind: raft.EntryCommands})
	}
	return m
}

func TestSyncOfOverwrittenEntriesVouchesForNothing(t *testing.T) {
	r := follower()
	r.Step(appendFrom(2, 2, id(1, 1), 3, 1))
	old := ready(r)
	r.Step(appendFrom(3, 3, id(1, 1), 0, 1))
	term := ready(r)
	r.Step(appendFrom(3, 3, id(1, 1), 2, 3))
	fresh := ready(r)

	for _, step := range []struct {
		seq     raft.WriteSeq
		durable base.Index
	}{{term.WriteSeq, 1}, {fresh.WriteSeq, 3}} {
		r.Synced(step.seq)
		want := []raft.Message{{Kind: raft.MsgAppendReply, From: member(1), To: member(3), Term: 3, Log: id(step.durable, 0)}}
		if got := ready(r).Messages; !reflect.DeepEqual(got, want) {
			t.Errorf("after write %d: sent %+v, want %+v", step.seq, got, want)
		}
		if got := len(r.Applicable(math.MaxInt)); got != int(step.durable-1) {
			t.Errorf("after write %d: %d entries are applicable, want %d", step.seq, got, step.durable-1)
		}
	}
	if got := old.Write.Entries[0].Term; got != 2 {
		t.Errorf("the first write's entries changed to term %d while it was out", got)
	}
}

func TestCommitWaitsForTheTermToBeDurable(t *testing.T) {
	r := follower()
	r.Step(appendFrom(2, 2, id(1, 1), 1, 1))
	r.Synced(ready(r).WriteSeq)
	r.Step(appendFrom(3, 4, id(2, 2), 0, 3))
	term := ready(r)
	if got := r.Status().Commit; got != 1 {
		t.Errorf("commit is %d before the term is synced, want 1", got)
	}
	r.Synced(term.WriteSeq)
	if got := r.Status().Commit; got != 2 {
		t.Errorf("commit is %d after the term is synced, want 2", got)
	}
}

func TestFirstStateKeepsTheVote(t *testing.T) {
	opts := testOptions(1)
	r := raft.New(&opts, member(1), base.Config{}, raft.Stored{Hard: raft.HardState{Term: 2, Vote: 2}})
	r.Restore(id(1, 1), threeVoters())
	r.Step(raft.Message{Kind: raft.MsgVote, From: member(3), To: member(1), Term: 2, Log: id(1, 1)})
	r.Synced(ready(r).WriteSeq)
	if got := ready(r).Messages; len(got) != 1 || !got[0].Refused {
		t.Errorf("a second candidate of the term was answered with %+v, want a refusal", got)
	}
}

func TestNoSnapshotReplacesWhatTheLogHolds(t *testing.T) {
	r := follower()
	r.Step(appendFrom(2, 2, id(1, 1), 3, 1))
	r.Synced(ready(r).WriteSeq)
	for _, offer := range []struct {
		why    string
		term   base.Term
		last   raft.EntryID
		wanted bool
		commit base.Index
	}{
		{"from an old term", 1, id(9, 1), false, 1},
		{"whose last entry the log holds", 3, id(3, 2), false, 3},
		{"older than the commit index", 3, id(2, 2), false, 3},
		{"that conflicts with the log", 3, id(4, 3), true, 3},
		{"beyond the log", 3, id(9, 3), true, 3},
	} {
		wanted := r.WantsSnapshot(member(3), offer.term, offer.last)
		r.Synced(ready(r).WriteSeq)
		if s := r.Status(); wanted != offer.wanted || s.Commit != offer.commit || s.Last != 4 {
			t.Errorf("a snapshot %s: wanted is %t, leaving %+v", offer.why, wanted, s)
		}
	}
}

func TestMalformedAppendsAreDropped(t *testing.T) {
	for why, spoil := range map[string]func(*raft.Message){
		"for another replica":   func(m *raft.Message) { m.To.Replica++ },
		"from nobody":           func(m *raft.Message) { m.From = base.Member{} },
		"from itself":           func(m *raft.Message) { m.From = m.To },
		"of an unknown kind":    func(m *raft.Message) { m.Kind = 99 },
		"with a gap":            func(m *raft.Message) { m.Entries[1].Index++ },
		"with a falling term":   func(m *raft.Message) { m.Entries[1].Term-- },
		"with a future term":    func(m *raft.Message) { m.Entries[1].Term++ },
		"with an unknown entry": func(m *raft.Message) { m.Entries[1].Kind = 99 },
		"with no configuration": func(m *raft.Message) { m.Entries[1].Kind = raft.EntryConfig },
	} {
		r, m := follower(), appendFrom(2, 3, id(1, 1), 2, 3)
		before := r.Status()
		spoil(&m)
		r.Step(m)
		if out := ready(r); r.Status() != before || out.WriteSeq != 0 || len(out.Messages) > 0 {
			t.Errorf("an append %s left %+v and %+v", why, r.Status(), out)
		}
	}
}

func TestNoMessageBreaksTheLog(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		small := func() uint64 { return []uint64{0, 1, 2, 3, 3, 3, 4, 5, math.MaxUint64}[rng.IntN(9)] }
		r := []func() *raft.Raft{follower, elected}[seed%2]()
		for range 20 {
			before := r.Status()
			m := appendFrom(2+rng.IntN(3), base.Term(small()), id(base.Index(small()), base.Term(small())), base.Index(rng.IntN(3)), base.Index(small()))
			m.Kind, m.Refused, m.Transfer = raft.MessageKind(rng.IntN(13)), rng.IntN(2) == 0, rng.IntN(2) == 0
			m.Hint, m.Read = id(base.Index(small()), base.Term(small())), raft.ReadID(small())
			r.Step(m)
			r.Tick()
			r.Synced(ready(r).WriteSeq)
			if s := r.Status(); s.Commit < before.Commit || s.Commit > s.Last {
				t.Fatalf("seed %d: %+v took %+v to %+v", seed, m, before, s)
			}
		}
	}
}

func TestOneAnswerConfirmsABacklogOfReads(t *testing.T) {
	const reads = 5000
	r := elected()
	var round raft.ReadID
	for i := range raft.ReadID(reads) {
		if err := r.ReadIndex(i + 1); err != nil {
			t.Fatal(err)
		}
		round = ready(r).Messages[0].Read
	}
	r.Step(raft.Message{Kind: raft.MsgHeartbeatReply, From: member(2), To: member(1), Term: 3, Read: round})
	if got, want := ready(r).Reads, []raft.ReadState{{ID: reads, Index: 2}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSteadyStateAllocatesOnlyRoomForTheLog(t *testing.T) {
	const turns = 1000
	leader, opts := elected(), testOptions(1)
	other := raft.New(&opts, member(2), threeVoters(), raft.Stored{
		Hard: raft.HardState{Term: 3}, Base: id(1, 1), Applied: []raft.EntryInfo{{Term: 3}},
	})
	var out raft.Ready
	var read raft.ReadID
	data := make([]byte, 100)
	work := func(from, to *raft.Raft) {
		from.Ready(&out)
		for _, m := range out.Messages {
			to.Step(m)
		}
		from.Synced(out.WriteSeq)
		from.Applied(from.Status().Applied + base.Index(len(from.Applicable(math.MaxInt))))
		from.Evict(0)
	}
	allocs := testing.AllocsPerRun(1, func() {
		for range turns {
			read++
			_, _ = leader.Propose(raft.EntryCommands, data)
			_ = leader.ReadIndex(read)
			work(leader, other)
			work(other, leader)
			work(other, leader)
		}
	})
	if commit := leader.Status().Commit; commit < turns || allocs > turns/10 {
		t.Errorf("%v allocations in %d turns, reaching commit %d", allocs, turns, commit)
	}
}
