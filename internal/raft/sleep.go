package raft

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// A replica that sleeps ignores ticks: a leader sends no heartbeats, and a follower never times out.
// No safety rests on that. Any request wakes it, as does any message that is not itself about sleep,
// and the caller wakes it when the nodes that it depends on come or go.

// Asleep reports whether the replica has no use for ticks.
func (r *Raft) Asleep() bool { return r.asleep }

// TryToSleep takes an idle leader one step towards sleep. Its next heartbeats tell the followers to sleep. It
// sleeps itself once every live follower has said that it does, which shows that they all know the commit
// index.
func (r *Raft) TryToSleep(live func(base.NodeID) bool) {
	l, c := r.lead, r.log.config()
	if l == nil || r.asleep {
		return
	}
	// A leader that cannot hear is about to step down, and must leave its followers awake.
	answers := func(m base.Member) bool { return m == r.self || live(m.Node) && l.peer(m).silent <= overdueTicks }
	if r.log.applied < r.log.last() || !c.Settled() || l.transfer.active() || len(l.reads) > 0 || r.reads.waiting ||
		!majority(c, answers) {
		r.Wake()
		return
	}
	l.fallingAsleep = true
	r.asleep = !slices.ContainsFunc(l.peers, func(p peer) bool { return !p.asleep && live(p.member.Node) })
}

// GiveUp puts a pre-candidate to sleep that has asked in vain for that many ticks, and reports whether
// it did. Each request wakes the voter that gets it, and through that voter a leader that only this
// replica cannot hear.
func (r *Raft) GiveUp(ticks int) bool {
	if r.role != PreCandidate || r.preVoteTicks < ticks || r.reads.waiting {
		return false
	}
	r.asleep, r.preVoteTicks = true, 0
	return true
}

// Wake starts the replica's timers again, and calls off any sleep that it was falling into.
func (r *Raft) Wake() {
	if l := r.lead; l != nil && l.fallingAsleep {
		l.fallingAsleep = false
		l.dropLease()
		for i := range l.peers {
			l.peers[i].asleep = false
		}
	} else if r.asleep {
		r.wokeAlone = true
	}
	r.asleep = false
}

// wakeLeader has a follower that woke by itself ask for heartbeats, so that a leader that is only
// asleep keeps its place.
func (r *Raft) wakeLeader() {
	if r.wokeAlone && r.role == Follower && r.leader != (base.Member{}) {
		r.send(Message{Kind: MsgHeartbeatReply, To: r.leader, Passive: r.passive})
	}
}

// maySleep reports whether a heartbeat asks this follower to sleep, and leaves it nothing to wait for.
func (r *Raft) maySleep(m *Message) bool {
	return m.Sleep && m.Log == r.log.lastID() && r.log.commit == r.log.last() && r.install == notInstalling && !r.reads.waiting
}
