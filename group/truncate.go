package group

import "github.com/shardd/shardd/internal/base"

// maxShownBytes bounds the entries that are kept only for operators to look at.
const maxShownBytes = 64 << 10

// truncate discards the entries that the state DB has made needless. It keeps those that another member
// still lacks, up to a budget, since past them that member would need a snapshot.
func (r *Replica) truncate() {
	status, saved := r.raft.Status(), r.checkpoints.saved.Applied.Index
	if !r.life.hasState() || r.life.install != nil || r.life.removed() || saved < status.First {
		return
	}
	between := func(from, to base.Index) int { return r.raft.LogBytes(from) - r.raft.LogBytes(to) }
	heldByAll := max(min(saved, r.raft.TruncateTo()), status.First-1)
	upTo := heldByAll
	if between(heldByAll, saved) > r.env.LogBytes {
		// That is too much to keep for a silent member. One that is catching up has a larger budget.
		needed := r.members.heldByActive(saved, status.First)
		if r.rightHalfIsFrail() {
			needed = heldByAll
		}
		upTo = saved
		if between(needed, saved) <= r.env.CatchUpBytes {
			upTo = needed
		}
	}
	shown := max(status.Last-min(status.Last, base.Index(r.env.ShownEntries)), status.First-1)
	if shown < upTo && between(shown, upTo) <= maxShownBytes {
		upTo = shown
	}
	r.raft.Truncate(upTo)
}
