package raft

import "github.com/shardd/shardd/internal/base"

// overdueTicks is how long acknowledgements may stand still before a leader suspects a loss. Two
// ticks span at least one whole interval.
const overdueTicks = 2

// leadership is all that a leader knows beyond its log. It ends with the leadership, so nothing in
// it can leak into a later term.
type leadership struct {
	// peers are the other members of the configuration in force.
	peers []peer
	// noop is the term's first entry, and change is its last entry whose kind is not EntryCommands.
	noop, change base.Index
	transfer     transfer
	// stalled counts the ticks for which writes have been out and none has been synced.
	stalled int

	// round numbers the heartbeats that confirm reads. reads is in order of round.
	round        ReadID
	reads        []pendingRead
	heartbeatDue bool
	// dropped is the last round of heartbeats whose answers must not be counted towards a lease.
	dropped ReadID
	// fallingAsleep is set while heartbeats tell followers to sleep, and while the leader does.
	fallingAsleep bool

	// fetches and snapshots are the work that the next Ready hands out.
	fetches   []Fetch
	snapshots []base.Member
}

// peer returns nil for a stranger, and on a replica that does not lead.
func (l *leadership) peer(m base.Member) *peer {
	if l == nil {
		return nil
	}
	for i := range l.peers {
		if l.peers[i].member == m {
			return &l.peers[i]
		}
	}
	return nil
}

// mode is how a leader feeds a follower.
type mode uint8

const (
	// probing looks for where the logs agree, with one empty append at a time.
	probing mode = iota
	// replicating sends entries without waiting for answers.
	replicating
	// snapshotting waits for the caller to send a snapshot.
	snapshotting
)

// peer is a leader's view of one follower.
type peer struct {
	member base.Member
	// match is the last entry known to be durable there, and next the first not yet sent.
	match, next base.Index
	// snapshot is an index that the follower's latest snapshot reaches, or will.
	snapshot base.Index
	// round is the last round of heartbeats that it answered.
	round ReadID
	// silent counts the ticks since it was heard, or since it was first tracked.
	silent int
	// patience is the number of ticks left before the leader asks what became of an unanswered append.
	patience int
	mode     mode
	heard    bool
	flow     flow
	// due asks for an append even if there is no entry to put in it.
	due      bool
	fetching bool
	// asleep is set once the follower has told a leader that is falling asleep that it sleeps.
	asleep  bool
	passive bool
}

func (p *peer) tick(electionTicks int) {
	p.silent = min(p.silent+1, electionTicks)
	if p.awaited() {
		p.patience = max(p.patience-1, 0)
	}
}

// awaited reports whether the follower owes an answer to an append.
func (p *peer) awaited() bool {
	return p.mode == probing || p.mode == replicating && p.match+1 < p.next
}

func (p *peer) active(electionTicks int) bool { return p.heard && p.silent < electionTicks }

// probeAt has the leader ask at once whether the follower's log agrees with its own at index.
func (p *peer) probeAt(index base.Index) { p.mode, p.next, p.due = probing, index+1, true }

// probeAfter has the leader probe when the follower answers a heartbeat, but no sooner than that many ticks
// from now.
func (p *peer) probeAfter(ticks int) { p.mode, p.patience, p.due = probing, ticks, false }

// Progress is how far a member has followed its leader.
type Progress struct {
	Match base.Index
	// Active means that it was heard within an election timeout.
	Active bool
	// Silent means that it has had an election timeout in which to answer, and has not.
	Silent bool
	// Replicating means that it is taking entries, not being probed or sent a snapshot.
	Replicating bool
	// Passive means that it would not take over: see SetPassive.
	Passive bool
}

// Progress describes a member, which may be the leader itself. Only a leader knows.
func (r *Raft) Progress(m base.Member) (Progress, bool) {
	if r.role == Leader && m == r.self {
		return Progress{Match: r.log.synced, Active: true, Replicating: true}, true
	}
	p := r.lead.peer(m)
	if p == nil {
		return Progress{}, false
	}
	return Progress{
		Match: p.match, Active: p.active(r.opts.ElectionTicks), Silent: p.silent >= r.opts.ElectionTicks,
		Replicating: p.mode == replicating, Passive: p.passive,
	}, true
}

// Unreachable says that messages to node were lost, so that no more entries are sent after them.
func (r *Raft) Unreachable(node base.NodeID) {
	if r.role != Leader {
		return
	}
	for i := range r.lead.peers {
		if p := &r.lead.peers[i]; p.member.Node == node && p.mode == replicating {
			p.probeAfter(0)
		}
	}
}
