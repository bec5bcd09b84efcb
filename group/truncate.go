package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// maxShownBytes bounds the entries that are kept only for operators to look at.
const maxShownBytes = 64 << 10

// truncate discards the log that the state DB has made needless, except what a member still needs,
// up to a budget.
func (r *Replica) truncate() {
	status, saved := r.raft.Status(), r.storage.saved.Applied.Index
	if r.shard == nil || r.install != nil || r.removal != nil || saved < status.First {
		return
	}
	between := func(from, to base.Index) int { return r.raft.LogBytes(from) - r.raft.LogBytes(to) }
	floor := max(min(saved, r.raft.Floor()), status.First-1)
	upTo := floor
	if held := between(upTo, saved); held > r.env.LogBytes {
		upTo = saved
		needed := r.neededByActive(saved, status)
		if r.rightHalfIsFrail() {
			needed = floor
		}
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

// neededByActive returns how far, up to limit, a leader can truncate without stranding a member
// that answers. One that is being sent a snapshot needs all that the log still has.
func (r *Replica) neededByActive(limit base.Index, status raft.Status) base.Index {
	for _, m := range r.raft.Config().Members() {
		if p, ok := r.raft.Progress(m); ok && m != r.self && p.Active {
			limit = min(limit, max(p.Match, status.First-1))
		}
	}
	return limit
}
