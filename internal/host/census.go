package host

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// Census is a node's state in figures, for monitoring.
type Census struct {
	// Each replica is in one of these. A follower or learner that knows of no leader is Leaderless.
	Leading, Following, Leaderless, Empty, Parked int
	Asleep                                        int
	// ApplyLag is the most committed entries that any replica has yet to apply, the parked aside.
	ApplyLag base.Index
	// Elected counts the times that a replica here has become leader.
	Elected int
	// Bars counts the bars that the node knows to be in force.
	Bars int
	// These count the messages of the shards that the node leads. Those that are overdue wait too.
	WaitingMessages, OverdueMessages, FailedMessages int

	SendingSnapshots, ReceivingSnapshots int
	Budgets                              []base.Budget

	DiskFree              uint64
	DiskFull, DiskStalled bool
}

// Census looks at every replica, and wakes none.
func (h *Host) Census() Census {
	c := Census{
		Elected: h.env.Elected, Budgets: h.env.Budgets(), Bars: len(h.control.ListBars().GetBars()),
		SendingSnapshots: h.snapshots.sending, ReceivingSnapshots: len(h.snapshots.reserved),
		DiskFree: h.diskFree, DiskFull: h.self.DiskFull, DiskStalled: h.writers.stalled,
	}
	for s := range h.replicas.inOrder.Ascend {
		if !s.Removing() {
			c.count(s)
		}
	}
	return c
}

func (c *Census) count(s *slot) {
	if s.Asleep() {
		c.Asleep++
	}
	status := s.Status()
	switch _, hasState := s.Descriptor(); {
	case !hasState:
		c.Empty++
		return
	case s.Parked():
		c.Parked++
		return
	case status.Role == raft.Leader:
		c.Leading++
		waiting, overdue, failed := s.Messages()
		c.WaitingMessages, c.OverdueMessages, c.FailedMessages = c.WaitingMessages+waiting, c.OverdueMessages+overdue, c.FailedMessages+failed
	case status.Leader.Node != 0:
		c.Following++
	default:
		c.Leaderless++
	}
	c.ApplyLag = max(c.ApplyLag, status.Commit-min(status.Commit, status.Applied))
}
