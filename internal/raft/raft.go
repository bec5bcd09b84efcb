package raft

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// The reasons for which a request is refused. Nothing has changed when one is returned.
var (
	ErrNotLeader     = errors.New("this replica is not the leader")
	ErrNoLeader      = errors.New("this replica knows of no leader")
	ErrTransferring  = errors.New("leadership is being handed over")
	ErrBusy          = errors.New("too many bytes are waiting to commit")
	ErrChangePending = errors.New("an earlier change to the group has not been applied yet")
	ErrBadConfig     = errors.New("not a valid change of membership")
	ErrNotVoter      = errors.New("the replica is not a voter")
)

// Options are shared by all of a node's replicas.
type Options struct {
	// ElectionTicks is the election timeout, in heartbeat intervals. It must be positive.
	ElectionTicks int
	// MaxAppendBytes bounds the entries of one append. One entry always fits.
	MaxAppendBytes int
	// MaxInflightBytes is how far a leader runs ahead of a follower's acknowledgements.
	MaxInflightBytes int
	// MaxUncommittedBytes bounds the commands that a leader takes beyond its commit index.
	MaxUncommittedBytes int
	// MaxBacklogBytes is how far a follower runs ahead of its own disk and applier.
	MaxBacklogBytes int
	// Congested allows no backlog at all. The caller sets it while all replicas together hold too much.
	Congested bool
	// Full allows only small appends, even to a replica with no backlog. The caller sets it while the Backlog of all
	// replicas together is too large. That drains with no further entry, so no group can keep it set.
	Full bool
	// Leases must be the same on all of a group's replicas, for all their lives.
	Leases bool
	// Uptime is a monotonic clock, which only leases use. Before each Ready, the caller sets it to
	// a reading that is later than every event so far.
	Uptime time.Duration
	// Rand draws the election timeouts.
	Rand *rand.Rand
}

// Role is a replica's part in its current term.
type Role uint8

// A replica that wins an election passes through the roles in this order.
const (
	Follower Role = iota
	PreCandidate
	Candidate
	Leader
)

func (r Role) String() string {
	return [...]string{"follower", "pre-candidate", "candidate", "leader"}[r]
}

// Raft is one replica.
type Raft struct {
	opts *Options
	self base.Member
	hard HardState
	log  entryLog
	disk diskState

	role    Role
	passive bool
	install installStage
	// leader is the leader of the current term, or the zero Member if none is known.
	leader base.Member
	// elapsed counts the ticks since this replica heard its leader, voted or campaigned. It
	// campaigns at timeout.
	elapsed, timeout int
	// wokeAlone is set from when a follower wakes until it hears its leader.
	asleep, wokeAlone bool
	// preVoteTicks counts the ticks that the replica has spent asking for pre-votes since it last followed or
	// slept.
	preVoteTicks int
	// promise outlasts the leader and the term that it was made to.
	promise promise

	follow following
	// ballot is set while the replica campaigns, and lead while it leads.
	ballot *ballot
	lead   *leadership
	reads  localReads

	outbox []Message
}

// New returns a replica as its disk remembers it. config is the membership as of the last applied
// entry, and zero for a replica with no state.
func New(opts *Options, self base.Member, config base.Config, stored Stored) *Raft {
	r := &Raft{opts: opts, self: self, hard: stored.Hard, log: loadLog(config, stored)}
	r.follow.matched = r.log.commit
	if stored.Hard.Term != 0 {
		r.makePromise() // It may have made one just before it stopped.
	}
	r.resetTimer()
	r.afterLoad()
	return r
}

// afterLoad follows the loading of a state, which may be from a later term than the stored one. A sole voter
// campaigns at once, since it has nobody to wait for.
func (r *Raft) afterLoad() {
	if last := r.log.lastID(); last.Term > r.hard.Term {
		r.enterTerm(last.Term)
	}
	if c := r.log.config(); !c.Joint() && len(c.Voters) == 1 && c.Voters[0] == r.self {
		r.Campaign()
	}
}

// Tick tells the replica that one heartbeat interval has passed.
func (r *Raft) Tick() {
	r.log.shed()
	if r.asleep {
		return
	}
	r.reads.retry()
	if r.role == Leader {
		r.tickLeader()
	} else {
		r.wakeLeader()
		r.tickElection()
	}
}

// Step takes a message from another replica. One that is malformed or meant for another is dropped.
func (r *Raft) Step(m Message) {
	if m.To != r.self || m.From == r.self || !m.wellFormed() {
		return
	}
	if !m.Sleep {
		r.Wake()
	}
	switch {
	// A pre-vote and its grant name a term that has not begun, so they move nobody's term.
	case m.Kind == MsgPreVote:
		r.onPreVote(&m)
		return
	case m.Kind == MsgPreVoteReply && (!m.Refused || m.Term <= r.hard.Term):
		r.onPreVoteReply(&m)
		return
	case m.Term < r.hard.Term:
		r.onStale(&m)
		return
	case m.Kind == MsgVote && !m.Transfer && r.hasLiveLeader():
		return
	case m.Term > r.hard.Term:
		r.enterTerm(m.Term)
	}

	switch m.Kind {
	case MsgVote:
		r.onVote(&m)
	case MsgVoteReply:
		r.onVoteReply(&m)
	case MsgAppend, MsgHeartbeat, MsgReadIndexReply, MsgTimeoutNow:
		r.fromLeader(&m)
	case MsgAppendReply, MsgHeartbeatReply, MsgReadIndex:
		r.fromFollower(&m)
	case MsgPreVote, MsgPreVoteReply: // A refused pre-vote matters only for its term, which was taken above.
	}
}

// onStale answers a message from an earlier term, so that a deposed leader or a late candidate learns the
// current one. The reply repeats nothing from the message, because its sender may have come to lead this very
// term by the time that the reply arrives.
func (r *Raft) onStale(m *Message) {
	if m.Kind == MsgAppend || m.Kind == MsgHeartbeat || m.Kind == MsgVote {
		r.send(Message{Kind: MsgHeartbeatReply, To: m.From})
	}
}

func (r *Raft) fromLeader(m *Message) {
	if !r.followLeader(m.From) {
		return
	}
	switch m.Kind {
	case MsgAppend:
		r.onAppend(m)
	case MsgHeartbeat:
		r.onHeartbeat(m)
	case MsgReadIndexReply:
		r.onReadIndexReply(m)
	default:
		r.onTimeoutNow()
	}
}

func (r *Raft) fromFollower(m *Message) {
	if r.role != Leader {
		return
	}
	if m.Kind == MsgReadIndex {
		r.queueRead(m.From, m.Read)
		return
	}
	p := r.lead.peer(m.From)
	if p == nil {
		return
	}
	p.heard, p.silent = true, 0
	switch {
	case m.Kind == MsgHeartbeatReply:
		r.onHeartbeatReply(p, m)
	case m.Refused:
		r.onAppendRefused(p, m)
	default:
		// This changes together with the match, or a parked learner would look fit to promote for a tick.
		p.passive = m.Passive
		r.onAppendAccepted(p, m.Log.Index)
	}
}

// Status is a replica's place in its group.
type Status struct {
	Role   Role
	Term   base.Term
	Leader base.Member
	// First and Last bound the log. First is Last+1 when it is empty.
	First, Last     base.Index
	Commit, Applied base.Index
	// Established marks a leader that has applied its no-op, and so all that earlier leaders committed.
	Established  bool
	Transferring bool
}

// Status describes the replica.
func (r *Raft) Status() Status {
	return Status{
		Role: r.role, Term: r.hard.Term, Leader: r.leader,
		First: r.log.base.Index + 1, Last: r.log.last(), Commit: r.log.commit, Applied: r.log.applied,
		Established:  r.role == Leader && r.log.applied >= r.lead.noop,
		Transferring: r.role == Leader && r.lead.transfer.active(),
	}
}

// broken reports a caller's breach of contract, after which nothing is safe.
func (r *Raft) broken(format string, args ...any) {
	panic(fmt.Sprintf("raft: replica %d at term %d, commit %d, applied %d: %s",
		r.self.Replica, r.hard.Term, r.log.commit, r.log.applied, fmt.Sprintf(format, args...)))
}
