package raft_test

import (
	"reflect"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// history is what an observer of all replicas has seen. Every script and every random run is
// checked against it at each step.
type history struct {
	leaders map[base.Term]leader
	votes   map[ballot]base.ReplicaID
	entries map[raft.EntryID]link
	commits map[base.Index]raft.EntryID
	digests map[base.Index]uint64
	// committedIn is the first term in which each index was committed.
	committedIn []base.Term
}

func (h *history) highest() base.Index { return base.Index(len(h.committedIn) - 1) }

type ballot struct {
	voter base.Member
	term  base.Term
}

type leader struct {
	id  base.Member
	log storedLog
}

// link is an entry's content and the entry before it.
type link struct {
	prev   raft.EntryID
	data   string
	config *base.Config
}

func newHistory() history {
	return history{
		leaders: map[base.Term]leader{}, entries: map[raft.EntryID]link{},
		commits: map[base.Index]raft.EntryID{}, digests: map[base.Index]uint64{},
		votes: map[ballot]base.ReplicaID{}, committedIn: make([]base.Term, base.InitialIndex+1),
	}
}

// checkCommit follows each event that can advance a leader's commit index: the entry there is of
// the leader's term, and on a quorum's disks.
func (c *cluster) checkCommit(r *replica, before raft.Status) {
	s := r.Status()
	if before.Role != raft.Leader || s.Term != before.Term || s.Commit == before.Commit {
		return
	}
	if !c.onQuorum(raft.EntryID{Index: s.Commit, Term: s.Term}, r.Config()) {
		c.fatalf("%s commits %d in term %d, and no quorum's disks make that safe", name(r.id), s.Commit, s.Term)
	}
	for c.highest() < s.Commit {
		c.committedIn = append(c.committedIn, s.Term)
	}
	// Late acknowledgements can show that an entry was safe before a later leader committed it.
	for i := s.Commit; c.committedIn[i] > s.Term; i-- {
		c.committedIn[i] = s.Term
	}
}

// checkLogMatching: an ID names one entry with one predecessor, and so one whole prefix.
func (c *cluster) checkLogMatching(r *replica, entries []raft.Entry) {
	for _, e := range entries {
		l := link{prev: r.log.id(e.Index - 1), data: string(e.Data), config: e.Config}
		if known, ok := c.entries[e.EntryID]; ok && known != l {
			c.fatalf("log matching: %s writes %v as %+v, and another wrote %+v", name(r.id), e.EntryID, l, known)
		}
		c.entries[e.EntryID] = l
	}
}

func (c *cluster) checkStatus(r *replica) {
	s := r.Status()
	if s.First != r.log.base.Index+1 || s.Last != r.log.last() || s.Term != r.log.hard.Term || s.Commit > s.Last {
		c.fatalf("%s is at %+v, and wrote %v to %d in term %d", name(r.id), s, r.log.base, r.log.last(), r.log.hard.Term)
	}
	c.checkConfig(r)
	if s.Role == raft.Leader {
		c.checkLeader(r, s.Term)
	}
	for i := max(r.seen.Commit+1, r.log.base.Index, 1); i <= s.Commit; i++ {
		id := r.log.id(i)
		if known, ok := c.commits[i]; ok && known != id || i > c.highest() {
			c.fatalf("state machine safety: %s commits %v, and the group committed %v", name(r.id), id, known)
		}
		c.commits[i] = id
	}
	r.seen = s
}

// checkConfig: the configuration in force is the last in the log.
func (c *cluster) checkConfig(r *replica) {
	want := r.state.config
	for _, e := range r.log.entries[r.state.last.Index-r.log.base.Index:] {
		if e.Kind == raft.EntryConfig {
			want = *e.Config
		}
	}
	if got := r.Config(); got.Index != want.Index || !slices.Equal(got.Voters, want.Voters) {
		c.fatalf("%s acts on %+v, and its log ends with %+v", name(r.id), got, want)
	}
}

func (c *cluster) checkLeader(r *replica, term base.Term) {
	known, ok := c.leaders[term]
	if ok && (known.id != r.id || r.seen.Role != raft.Leader) {
		c.fatalf("election safety: %s wins term %d, which %s has led", name(r.id), term, name(known.id))
	}
	c.leaders[term] = leader{id: r.id, log: r.log}
	if ok {
		return
	}
	for i, committedIn := range c.committedIn {
		if id := c.commits[base.Index(i)]; committedIn < term && !r.log.covers(id) {
			c.fatalf("leader completeness: %s leads term %d without %v", name(r.id), term, id)
		}
	}
}

func (c *cluster) onQuorum(id raft.EntryID, config base.Config) bool {
	for _, side := range [][]base.Member{config.Voters, config.Outgoing} {
		n := 0
		for _, r := range c.replicas {
			if slices.Contains(side, r.id) && (r.disk.covers(id) || r.checkpoint.last.Index >= id.Index) {
				n++
			}
		}
		if len(side) > 0 && 2*n <= len(side) {
			return false
		}
	}
	return true
}

// checkDurable: a message claims nothing that a crash would undo, and a vote never changes.
func (c *cluster) checkDurable(r *replica, m raft.Message) {
	want := raft.HardState{Term: m.Term, Vote: r.disk.hard.Vote}
	switch {
	case m.Kind == raft.MsgPreVote || m.Kind == raft.MsgPreVoteReply && !m.Refused:
		return
	case m.Kind == raft.MsgVote:
		want.Vote = m.From.Replica
	case m.Kind == raft.MsgVoteReply && !m.Refused:
		want.Vote = m.To.Replica
	case m.Kind == raft.MsgAppendReply && !m.Refused:
		log := c.leaders[m.Term].log
		if id := log.id(m.Log.Index); r.installing || m.Log.Index > r.disk.last() || id.Index != 0 && !r.disk.covers(id) {
			c.fatalf("%s acknowledges %d in term %d, which its disk does not keep", name(r.id), m.Log.Index, m.Term)
		}
	}
	if r.disk.hard != want {
		c.fatalf("%s sends %+v with %+v on disk", name(r.id), m, r.disk.hard)
	}
	b := ballot{voter: r.id, term: m.Term}
	if earlier := c.votes[b]; earlier != 0 && earlier != want.Vote {
		c.fatalf("%s voted for %d in term %d, and now for %d", name(r.id), earlier, m.Term, want.Vote)
	}
	c.votes[b] = want.Vote
}

func (c *cluster) checkApply(r *replica, next state) {
	if r.installing || next.last.Index != r.state.last.Index+1 || r.disk.id(next.last.Index) != next.last {
		c.fatalf("%s applies %v after %v, out of turn or before it is synced", name(r.id), next.last, r.state.last)
	}
	if term := c.committedIn[next.last.Index]; term > r.disk.hard.Term {
		c.fatalf("%s applies %v, committed in term %d, with term %d on disk", name(r.id), next.last, term, r.disk.hard.Term)
	}
	if digest, ok := c.digests[next.last.Index]; ok && digest != next.digest {
		c.fatalf("state machine safety: %s differs after %v", name(r.id), next.last)
	}
	c.digests[next.last.Index] = next.digest
}

func (c *cluster) checkRead(r *replica, answer raft.ReadState) {
	for len(r.reads) > 0 && r.reads[0].id <= answer.ID {
		if floor := r.reads[0].floor; answer.Index < floor {
			c.fatalf("read freshness: %s may read at %d, and %d was committed before it asked", name(r.id), answer.Index, floor)
		}
		r.reads = r.reads[1:]
	}
}

func (c *cluster) checkUnchanged(now, then []raft.Entry) {
	if len(now) > 0 && !reflect.DeepEqual(now, then) {
		c.fatalf("entries that were handed out as %v are now %v", then, now)
	}
}
