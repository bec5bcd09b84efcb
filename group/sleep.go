package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
)

// futileTimeouts is how many election timeouts an idle replica asks for pre-votes before it gives up.
// By then a voter that has lost the leader too would have granted one.
const futileTimeouts = 3

// wake notes activity, which wakes the replica and puts off its next sleep.
func (r *Replica) wake() {
	r.activeAt = r.env.Ticks
	r.raft.Wake()
}

// idleFor reports whether there has been no activity for that many ticks.
func (r *Replica) idleFor(ticks int) bool { return r.env.Ticks-r.activeAt >= ticks }

// sleepIfIdle lets a leader that has been idle put its group to sleep. The controller's group never sleeps,
// since every node's reports depend on its failover.
func (r *Replica) sleepIfIdle() {
	switch {
	case r.env.NoSleep || r.group == base.ControllerGroup || r.raft.Asleep():
	case r.seen.Role != raft.Leader:
		r.giveUpCampaign()
	case !r.idleFor(r.env.SleepTicks) || r.replies.pending() || r.meta.Merging() || r.shouldHandOver() || r.comparing():
		r.raft.Wake()
	default:
		r.raft.TryToSleep(func(node base.NodeID) bool { return r.env.Host.Condition(node).Live })
		if r.raft.Asleep() {
			r.debug(event.Asleep)
		}
	}
}

// giveUpCampaign lets an idle replica sleep that is cut off from a voter, and cannot win. Either the
// others still hear a leader, or there is no majority. Whatever changes that wakes it: news of a node,
// or another replica's campaign. So does a request.
func (r *Replica) giveUpCampaign() {
	ticks := futileTimeouts * r.env.ElectionTicks
	if r.seen.Role != raft.PreCandidate || !r.idleFor(ticks) || r.replies.pending() || r.meta.Merging() {
		return
	}
	if r.members.anyDown(r.raft.Config().Voters) && r.raft.GiveUp(ticks) {
		r.debug(event.CandidateGaveUp)
	}
}

// ResumeCampaign has a replica that gave up ask again. The host calls it now and then, in case the
// leader has died and no replica that could hear it may campaign.
func (r *Replica) ResumeCampaign() {
	if r.raft.Status().Role == raft.PreCandidate {
		r.wake()
	}
}

// NeedsTicks reports whether the replica waits for any time to pass. One that does not costs nothing.
func (r *Replica) NeedsTicks() bool {
	switch r.life.stage {
	case removed:
		return false
	case empty:
		// It cannot campaign, so it waits only for the time after which it would vote against its leader.
		return !r.idleFor(2*r.env.ElectionTicks + 1)
	default:
		unsaved := r.raft.Status().Commit != r.checkpoints.saved.Applied.Index
		return !r.raft.Asleep() || unsaved || r.replies.pending() || r.life.run != nil || len(r.pins) > 0 ||
			r.meta.Merging() || r.stats.load.Active() || r.leader.errands.More || r.meta.Held() && r.seen.Role == raft.Leader
	}
}

// News is what the host has learnt of a node.
type News uint8

const (
	// NewCondition is any change to its Condition.
	NewCondition News = iota
	// Restarted means that its process is a new one, though it may never have seemed down.
	Restarted
)

// NodeChanged wakes a replica that went to sleep on the strength of how a node stood.
func (r *Replica) NodeChanged(node base.NodeID, news News) {
	if _, member := r.raft.Config().On(node); !member && node != r.env.Node {
		return
	}
	r.Reconsider()
	r.ResumeCampaign()
	switch status := r.raft.Status(); {
	case status.Role == raft.Leader:
		if news == Restarted {
			r.leader.poll.Restarted(node)
		}
		r.raft.Wake()
	case status.Leader.Node == node && r.raft.Asleep() && (news == Restarted || !r.members.Live(status.Leader)):
		// The node has already waited out an election timeout for the silent leader, on behalf of all its groups.
		r.debug(event.SleeperLostLeader)
		r.startFastElection(node, r.env.ElectionTicks/2)
	}
}

// Asleep reports whether the replica's group is idle, and sends no heartbeats.
func (r *Replica) Asleep() bool { return r.raft.Asleep() }
