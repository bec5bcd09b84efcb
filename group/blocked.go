package group

import "github.com/shardd/shardd/internal/raft"

// Blocked reports whether the shard as a whole is kept from serving by something that no wait will cure: a barred
// entry, a dispute, or a leader that is parked and has nobody to hand over to.
func (r *Replica) Blocked() bool {
	return r.life.barred != "" || r.meta.Disputed() || r.life.parked() && r.seen.Role == raft.Leader
}
