package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// responsive reports whether m answers, and is neither parked nor leaving.
func (r *Replica) responsive(m base.Member, p raft.Progress) bool {
	return p.Active && !p.Passive && r.live(m.Node)
}

// takesLog reports whether m answers, and needs no snapshot.
func (r *Replica) takesLog(m base.Member, p raft.Progress) bool {
	return r.responsive(m, p) && p.Match >= r.seen.First-1 && p.Match > 0
}

// caughtUp reports whether m is close enough behind that waiting for it would not stall commits.
func (r *Replica) caughtUp(m base.Member) bool {
	if m == r.self {
		return true
	}
	p, ok := r.raft.Progress(m)
	return ok && r.takesLog(m, p) &&
		r.raft.LogBytes(p.Match)-r.raft.LogBytes(max(p.Match, r.seen.Commit)) <= r.env.Raft.MaxInflightBytes
}
