package group

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// members answers questions about a group's replicas, from what the core knows of their logs and the host
// of their nodes. It changes nothing. Only a leader knows how far the others' logs have come.
type members struct {
	env   *Env
	group base.GroupID
	self  base.Member
	raft  *raft.Raft
	seen  *raft.Status
}

func (ms *members) condition(m base.Member) Condition { return ms.env.Host.Condition(m.Node) }

// Live reports whether m's node is up.
func (ms *members) Live(m base.Member) bool { return ms.condition(m).Live }

// Passive reports whether m has said that it is parked or shutting down.
func (ms *members) Passive(m base.Member) bool {
	p, _ := ms.raft.Progress(m)
	return p.Passive
}

// Silent reports whether m has stopped answering the leader. Its node may be live all the same, if it can send and
// cannot receive.
func (ms *members) Silent(m base.Member) bool {
	p, _ := ms.raft.Progress(m)
	return p.Silent
}

// anyDown reports whether the node of any of these members is down.
func (ms *members) anyDown(of []base.Member) bool {
	return slices.ContainsFunc(of, func(m base.Member) bool { return !ms.Live(m) })
}

// responsive reports whether m answers, and is neither parked nor leaving.
func (ms *members) responsive(m base.Member, p raft.Progress) bool {
	return p.Active && !p.Passive && ms.Live(m)
}

// takesLog reports whether m is responsive, and needs no snapshot.
func (ms *members) takesLog(m base.Member, p raft.Progress) bool {
	return ms.responsive(m, p) && p.Match >= ms.seen.First-1 && p.Match > 0
}

// caughtUp reports whether m is close enough behind that waiting for it would not stall commits.
func (ms *members) caughtUp(m base.Member) bool {
	if m == ms.self {
		return true
	}
	p, ok := ms.raft.Progress(m)
	return ok && ms.takesLog(m, p) &&
		ms.raft.LogBytes(p.Match)-ms.raft.LogBytes(max(p.Match, ms.seen.Commit)) <= ms.env.Raft.MaxInflightBytes
}

// slowestLearner returns the lowest match among the learners that take the log and have not caught up.
// It returns zero if there is no such learner.
func (ms *members) slowestLearner() (match base.Index) {
	for _, m := range ms.raft.Config().Learners {
		if p, ok := ms.raft.Progress(m); ok && ms.takesLog(m, p) && !ms.caughtUp(m) {
			match = min(p.Match, cmp.Or(match, p.Match))
		}
	}
	return match
}

// heldByActive returns the last entry, up to limit, that every member which answers already has. One that
// is being sent a snapshot needs all of the log, whose first entry is first.
func (ms *members) heldByActive(limit, first base.Index) base.Index {
	for _, m := range ms.raft.Config().Members() {
		if p, ok := ms.raft.Progress(m); ok && m != ms.self && p.Active {
			limit = min(limit, max(p.Match, first-1))
		}
	}
	return limit
}

// lagging returns the nodes whose replicas have not reached commit, and those of them that are not about to.
func (ms *members) lagging(commit base.Index) (behind, stuck []uint64) {
	config := ms.raft.Config()
	for _, side := range [...][]base.Member{config.Voters, config.Learners} {
		for _, m := range side {
			switch p, ok := ms.raft.Progress(m); {
			case !ok || m == ms.self:
			case !ms.responsive(m, p):
				behind, stuck = append(behind, uint64(m.Node)), append(stuck, uint64(m.Node))
			case p.Match < max(commit, base.InitialIndex):
				behind = append(behind, uint64(m.Node))
			}
		}
	}
	return behind, stuck
}

// ranked returns the voters in the order in which they try for the leadership. The order starts at a place
// that differs from group to group, so that a lost node's leaderships spread over the others.
func (ms *members) ranked() []base.Member {
	voters := ms.raft.Config().Voters
	if len(voters) == 0 {
		return nil
	}
	start := int(ms.group % base.GroupID(len(voters)))
	return slices.Concat(voters[start:], voters[:start])
}

// canLead reports whether m is another voter that could take over now.
func (ms *members) canLead(m base.Member) bool {
	c := ms.condition(m)
	return m != ms.self && slices.Contains(ms.raft.Config().Voters, m) && ms.caughtUp(m) &&
		!c.Leaving && ms.hasRoomToLead(m)
}

// canLeadWell is canLead for a member whose clock is right, too. A node whose clock is off knows the time
// only from its peers' beats. It may win an election, which keeps the group available, but it then hands
// over if any other replica can lead well.
func (ms *members) canLeadWell(m base.Member) bool { return ms.canLead(m) && !ms.condition(m).ClockOff }

func (ms *members) anyCanLeadWell() bool {
	return slices.ContainsFunc(ms.raft.Config().Voters, ms.canLeadWell)
}

// successors returns the replicas that a leader could hand over to, in order of rank.
func (ms *members) successors() []base.Member {
	suits := ms.canLead
	if ms.anyCanLeadWell() {
		suits = ms.canLeadWell
	}
	return slices.DeleteFunc(ms.ranked(), func(m base.Member) bool { return !suits(m) })
}
