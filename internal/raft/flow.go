package raft

// flow notices when entries go steadily to a follower. Its appends then say all that a heartbeat would, and a node
// with thousands of busy groups is spared most of its heartbeats.
type flow struct {
	// sent and accepted are set if entries have been sent, and acknowledged, since the last tick.
	sent, accepted bool
	// ticks counts the ticks in a row that have had both.
	ticks int
}

// tick ends a tick, and reports whether appends may stand in for its heartbeat. They may not in the first tick of a
// flow, so that followers soon hear that a lone entry has committed. And appends can queue where heartbeats do not, so
// a heartbeat still goes three times in an election timeout.
func (f *flow) tick(electionTicks int) bool {
	if f.sent && f.accepted {
		f.ticks++
	} else {
		f.ticks = 0
	}
	f.sent, f.accepted = false, false
	return f.ticks > 0 && (f.ticks-1)%max(1, electionTicks/3) != 0
}
