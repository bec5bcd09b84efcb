package divergence

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

const (
	term     base.Term  = 3
	applied  base.Index = 5
	patience            = 20
)

// shard is three voters at one entry, of which the first leads.
type shard struct {
	poll      Poll
	leader    Leader
	metas     [3]apply.Meta
	witnesses [3]Witness
	down      base.NodeID
}

func (s *shard) Live(m base.Member) bool  { return m.Node != s.down }
func (s *shard) Passive(base.Member) bool { return false }
func (s *shard) Silent(base.Member) bool  { return false }

func newShard(digests ...apply.Digest) *shard {
	s := new(shard)
	var config base.Config
	for i, digest := range digests {
		config.Voters = append(config.Voters, base.Member{Node: base.NodeID(i + 1), Replica: base.ReplicaID(i + 1)})
		s.metas[i].Applied.Index = applied - 1
		s.witnesses[i].Reset(s.metas[i])
		s.metas[i].Applied.Index, s.metas[i].Digest = applied, digest
		s.witnesses[i].Record(apply.Step{Index: applied, Digest: digest})
	}
	s.leader = Leader{
		Self: config.Voters[0], Term: term, Config: config, Meta: &s.metas[0], Witness: &s.witnesses[0], Members: s, Tick: 1, Patience: patience,
	}
	return s
}

// round has the leader ask, and every live replica answer.
func (s *shard) round() {
	question, nodes := s.poll.Ask(&s.leader)
	for _, node := range nodes {
		w := &s.witnesses[node-1]
		w.Ask(1, question)
		_, answer := w.Answer(base.ReplicaID(node), &s.metas[node-1], false)
		s.poll.Take(term, node, answer)
	}
}

func (s *shard) wantVerdict(t *testing.T, disputed bool, against ...uint64) {
	t.Helper()
	verdict, _ := s.poll.Judge(&s.leader)
	var got []uint64
	for _, odd := range verdict.GetOdd() {
		got = append(got, odd.GetReplica())
	}
	if verdict.GetDispute().GetDisputed() != disputed || !slices.Equal(got, against) {
		t.Errorf("the verdict is %v, want one against %v that is disputed: %v", verdict, against, disputed)
	}
}

func TestEqualReplicasFinishThePoll(t *testing.T) {
	s := newShard(7, 7, 7)
	if s.poll.Agreed(&s.leader) || !s.poll.Unfinished(&s.leader) {
		t.Error("the poll is over before anyone has answered")
	}
	s.round()
	s.wantVerdict(t, false)
	if !s.poll.Agreed(&s.leader) || s.poll.Unfinished(&s.leader) {
		t.Error("the poll is not over")
	}
}

func TestMajorityPrevailsOverAFollowerOrTheLeader(t *testing.T) {
	for wrong, digests := range [][]apply.Digest{{9, 7, 7}, {7, 9, 7}, {7, 7, 9}} {
		s := newShard(digests...)
		s.round()
		s.wantVerdict(t, false, uint64(wrong+1))
	}
}

func TestNoMajorityIsADispute(t *testing.T) {
	s := newShard(7, 8, 9)
	s.round()
	s.wantVerdict(t, true)

	s = newShard(7, 8, 7)
	s.down = 3
	s.round()
	s.wantVerdict(t, true)
}

func TestVerdictWaitsForALiveVoterOnlyUntilTheDeadline(t *testing.T) {
	s := newShard(7, 8, 7)
	s.down = 3
	s.round()
	s.down = 0
	s.wantVerdict(t, false)
	if !s.poll.Inquiring(s.leader.Meta) {
		t.Error("commands are not held back")
	}
	s.leader.Tick += patience
	s.wantVerdict(t, true)
}

func TestAnswerToAnotherLeaderDoesNotCount(t *testing.T) {
	s := newShard(7, 8, 7)
	question, _ := s.poll.Ask(&s.leader)
	if counts, _ := s.poll.Take(term+1, 2, &pb.DigestAnswer{Ask: question, Replica: 2, Digest: 8}); counts {
		t.Error("the answer counted")
	}
}

func TestWitnessAnswersOnlyOnceItHasAppliedTheEntry(t *testing.T) {
	s := newShard(7, 7, 7)
	w := &s.witnesses[1]
	w.Ask(1, &pb.DigestAsk{Term: uint64(term), Index: uint64(applied + 1)})
	if _, answer := w.Answer(2, &s.metas[1], false); answer != nil || !w.Asked() {
		t.Errorf("a replica that lags answered %v", answer)
	}
	if to, answer := w.Answer(2, &s.metas[1], true); to != 1 || !answer.GetParked() {
		t.Errorf("a parked replica answered %v to node %d", answer, to)
	}
}
