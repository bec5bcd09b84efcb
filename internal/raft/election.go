package raft

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// stalledTimeouts is how many election timeouts a leader waits for its own disk to sync. It can apply nothing
// meanwhile, so after that long it steps down in favour of another replica.
const stalledTimeouts = 2

// election is the reason why a replica became a candidate.
type election uint8

const (
	// afterPreVote means that the replica timed out, and that a quorum has said that it hears no leader
	// either.
	afterPreVote election = iota
	// byTransfer means that the last leader asked for the election, so voters answer even though they hear
	// that leader.
	byTransfer
)

// ballot is one round of pre-votes or votes.
type ballot struct {
	granted, refused []base.Member
	election         election
}

// Campaign starts a pre-vote now. It does nothing if the replica leads, may not campaign, or is a candidate
// that has yet to send its requests. A replica that is under a promise starts at the first tick after the
// promise ends.
func (r *Raft) Campaign() {
	if r.role == Leader || r.role == Candidate && !r.disk.pastBarrier() || !r.mayCampaign() {
		return
	}
	r.Wake()
	if r.UnderPromise() {
		r.elapsed = r.timeout
		return
	}
	r.resetTimer()
	r.role, r.leader, r.ballot = PreCandidate, base.Member{}, &ballot{}
	r.requestVotes()
	r.count(r.self, true)
}

// ForgetLeader says that the leader's process is dead, so that pre-votes are granted at once. It
// ends no promise, since the news may be wrong.
func (r *Raft) ForgetLeader() {
	if r.role == Follower {
		r.Wake()
		r.leader = base.Member{}
	}
}

// StepDown makes a leader a follower in the same term.
func (r *Raft) StepDown() {
	if r.role == Leader {
		r.becomeFollower()
	}
}

// SetPassive stops the replica from campaigning, or lets it again. It still votes and appends, and
// a leader still leads.
func (r *Raft) SetPassive(passive bool) {
	if passive != r.passive {
		r.Wake() // The leader learns of the change from the answer to its next heartbeat.
	}
	r.passive = passive
	if passive && r.ballot != nil {
		r.becomeFollower()
	}
}

func (r *Raft) mayCampaign() bool {
	return !r.passive && r.install == notInstalling && r.electable()
}

func (r *Raft) resetTimer() {
	r.elapsed = 0
	r.timeout = r.opts.ElectionTicks + r.opts.Rand.IntN(r.opts.ElectionTicks)
}

func (r *Raft) tickElection() {
	// Time spent waiting for the disk is not counted, or a slow one would outlast every election.
	if !r.disk.pastBarrier() {
		return
	}
	if r.role == PreCandidate {
		r.preVoteTicks++
	}
	r.elapsed = min(r.elapsed+1, r.timeout)
	if r.elapsed == r.timeout && r.mayCampaign() {
		r.Campaign()
	} else if r.ballot != nil {
		r.requestVotes()
	}
}

func (r *Raft) tickLeader() {
	l := r.lead
	l.heartbeatDue = true
	for i := range l.peers {
		l.peers[i].tick(r.opts.ElectionTicks)
	}
	l.transfer.tick()
	if r.disk.synced < r.disk.issued {
		l.stalled++
	}
	if !r.hearsQuorum() || l.stalled >= stalledTimeouts*r.opts.ElectionTicks {
		r.becomeFollower()
	}
}

// hearsQuorum reports whether a quorum has answered within an election timeout. A leader that has lost its
// quorum steps down, or its heartbeats would keep the others from electing a new one. The thesis calls this
// check-quorum.
func (r *Raft) hearsQuorum() bool {
	return majority(r.log.config(), func(m base.Member) bool {
		return m == r.self || r.lead.peer(m).silent < r.opts.ElectionTicks
	})
}

// hasLiveLeader reports whether the replica has heard a leader recently. If it has, it helps nobody to depose
// that leader (thesis 4.2.3).
func (r *Raft) hasLiveLeader() bool {
	return r.role == Leader || r.UnderPromise() || r.leader != (base.Member{}) && r.elapsed < r.opts.ElectionTicks
}

// enterTerm moves to a later term, as a follower. Unsent messages are dropped, since they answer the leader
// and the candidates of the last term.
func (r *Raft) enterTerm(term base.Term) {
	r.becomeFollower()
	r.setHard(HardState{Term: term})
	r.follow = following{matched: r.log.commit, truncateTo: r.follow.truncateTo}
	r.clearOutbox()
}

func (r *Raft) becomeFollower() {
	r.Wake()
	if r.role == Leader {
		r.resetTimer()
	}
	r.role, r.leader, r.ballot, r.lead = Follower, base.Member{}, nil, nil
	r.preVoteTicks = 0
}

// followLeader takes leader as the leader of this term. It reports false if this replica is the leader itself.
func (r *Raft) followLeader(leader base.Member) bool {
	if r.role == Leader {
		return false
	}
	if r.leader != leader {
		r.becomeFollower()
		r.leader = leader
		r.reads.retry()
	}
	r.elapsed, r.wokeAlone = 0, false
	return true
}

// becomeCandidate starts an election in a new term. The replica counts its vote for itself once that is
// durable.
func (r *Raft) becomeCandidate(why election) {
	r.enterTerm(r.hard.Term + 1)
	r.setHard(HardState{Term: r.hard.Term, Vote: r.self.Replica})
	r.resetTimer()
	r.role, r.ballot = Candidate, &ballot{election: why}
	r.requestVotes()
}

// becomeLeader opens the term with a no-op, since nothing older can commit without an entry of
// this term.
func (r *Raft) becomeLeader() {
	r.role, r.leader, r.ballot, r.lead = Leader, r.self, nil, &leadership{}
	r.trackMembers()
	r.lead.noop = r.appendOwn(Entry{Kind: EntryNoop})
	r.reads.retry()
}

// requestVotes asks each voter that has not answered yet for its vote, or for its pre-vote.
func (r *Raft) requestVotes() {
	b, c := r.ballot, r.log.config()
	ask := Message{Kind: MsgVote, Log: r.log.lastID(), Transfer: b.election == byTransfer}
	if r.role == PreCandidate {
		ask.Kind, ask.Term = MsgPreVote, r.hard.Term+1
	}
	for _, m := range c.Members() {
		if m != r.self && c.Votes(m) && !slices.Contains(b.granted, m) && !slices.Contains(b.refused, m) {
			ask.To = m
			r.send(ask)
		}
	}
}

// upToDate reports whether a log that ends with last holds all that this one may have committed
// (paper 5.4.1).
func (r *Raft) upToDate(last EntryID) bool {
	own := r.log.lastID()
	return last.Term > own.Term || last.Term == own.Term && last.Index >= own.Index
}

// onPreVote says whether a vote would be granted. Like onVote it ignores the configuration: the
// candidate may know of one, in which this replica votes, that has not arrived here.
func (r *Raft) onPreVote(m *Message) {
	switch {
	case m.Term <= r.hard.Term || !r.upToDate(m.Log):
		r.send(Message{Kind: MsgPreVoteReply, To: m.From, Refused: true})
	case r.hasLiveLeader():
		// A candidate that gets no answer asks again, and by then the leader may be known to be gone.
	default:
		r.send(Message{Kind: MsgPreVoteReply, To: m.From, Term: m.Term})
	}
}

func (r *Raft) onPreVoteReply(m *Message) {
	if r.role == PreCandidate && (m.Refused || m.Term == r.hard.Term+1) {
		r.count(m.From, !m.Refused)
	}
}

func (r *Raft) onVote(m *Message) {
	free := r.hard.Vote == 0 || r.hard.Vote == m.From.Replica
	grant := free && r.upToDate(m.Log)
	if grant {
		r.setHard(HardState{Term: r.hard.Term, Vote: m.From.Replica})
		r.elapsed = 0
	}
	r.send(Message{Kind: MsgVoteReply, To: m.From, Refused: !grant})
}

func (r *Raft) onVoteReply(m *Message) {
	if r.role == Candidate && r.disk.pastBarrier() {
		r.count(m.From, !m.Refused)
	}
}

// count records a voter's answer, and moves on to the next role once a quorum has said yes. A round that is
// lost needs no action: either a leader is heard, or the election timer fires again.
func (r *Raft) count(voter base.Member, granted bool) {
	b, c := r.ballot, r.log.config()
	answers := &b.refused
	if granted {
		answers = &b.granted
	}
	if !c.Votes(voter) || slices.Contains(*answers, voter) {
		return
	}
	*answers = append(*answers, voter)
	if !majority(c, func(m base.Member) bool { return slices.Contains(b.granted, m) }) {
		return
	}
	if r.role == PreCandidate {
		r.becomeCandidate(afterPreVote)
	} else {
		r.becomeLeader()
	}
}
