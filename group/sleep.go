package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// stir notes activity, which wakes the replica and puts off its next sleep.
func (r *Replica) stir() {
	r.stirred = r.env.Ticks
	r.raft.Wake()
}

// lull lets a leader that has been idle put its group to sleep. The controller's never sleeps, since
// every node's reports depend on its failover.
func (r *Replica) lull() {
	if r.env.NoSleep || r.group == base.ControllerGroup || r.raft.Asleep() {
		return
	}
	if r.seen.Role != raft.Leader {
		r.giveUpCampaign()
		return
	}
	if r.env.Ticks-r.stirred < r.env.SleepTicks || r.pendingBytes > 0 || r.meta.Merging() || r.shouldHandOver() || r.comparing() {
		r.raft.Wake()
		return
	}
	if r.raft.Lull(r.live); r.raft.Asleep() {
		r.debug("asleep")
	}
}

// futileTimeouts is how many election timeouts an idle replica asks for pre-votes before it gives up.
// By then a voter that has lost the leader too would have granted one.
const futileTimeouts = 3

// giveUpCampaign lets an idle replica sleep that is cut off from a voter, and cannot win. Either the
// others still hear a leader, or there is no majority. Whatever changes that wakes it: news of a node,
// or another replica's campaign. So does a request.
func (r *Replica) giveUpCampaign() {
	ticks := futileTimeouts * r.env.ElectionTicks
	if r.seen.Role != raft.PreCandidate || r.env.Ticks-r.stirred < ticks || r.pendingBytes > 0 || r.meta.Merging() {
		return
	}
	cutOff := slices.ContainsFunc(r.raft.Config().Voters, func(m base.Member) bool { return !r.live(m.Node) })
	if cutOff && r.raft.GiveUp(ticks) {
		r.debug("candidate gave up")
	}
}

// ResumeCampaign has a replica that gave up ask again. The host calls it now and then, in case the
// leader has died and no replica that could hear it may campaign.
func (r *Replica) ResumeCampaign() {
	if r.raft.Status().Role == raft.PreCandidate {
		r.stir()
	}
}

// fellAsleep follows a heartbeat that may have put a follower to sleep.
func (r *Replica) fellAsleep(leader base.NodeID) {
	if !r.live(leader) {
		r.raft.Wake() // the heartbeat came late, and no news of that node will follow
	}
	r.truncate()
}

// NeedsTicks reports whether the replica waits for any time to pass. One that does not costs nothing.
func (r *Replica) NeedsTicks() bool {
	if r.shard == nil {
		// It cannot campaign, so its only timer is that of its loyalty to a leader.
		return r.removal == nil && r.env.Ticks-r.stirred <= 2*r.env.ElectionTicks
	}
	status := r.raft.Status()
	return r.removal == nil && (!r.raft.Asleep() || r.pendingBytes > 0 || r.running != nil || len(r.pins) > 0 ||
		status.Commit != r.storage.saved.Applied.Index || r.meta.Merging() || r.figures.counting())
}

// News is what the host has learnt of a node.
type News uint8

const (
	// NewCondition is any change to its Condition.
	NewCondition News = iota
	// Restarted means that its process is a new one, though it may never have seemed down.
	Restarted
)

// NodeChanged wakes a replica that was sleeping on the strength of how a node stood.
func (r *Replica) NodeChanged(node base.NodeID, news News) {
	if _, member := r.raft.Config().On(node); !member && node != r.env.Node {
		return
	}
	r.Reconsider()
	r.ResumeCampaign()
	switch status := r.raft.Status(); {
	case status.Role == raft.Leader:
		if news == Restarted {
			r.steering.poll.forget(node)
		}
		r.raft.Wake()
	case status.Leader.Node == node && r.raft.Asleep() && (news == Restarted || !r.live(node)):
		// The wait for a silent leader has been made already, by the node on all its groups' behalf.
		r.debug("sleeping follower lost its leader")
		r.hasten(node, r.env.ElectionTicks/2)
	}
}

// Asleep reports whether the replica's group is idle, and sends no heartbeats.
func (r *Replica) Asleep() bool { return r.raft.Asleep() }
