package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/logdb"
)

// Proof is why a replica may be deleted. Nothing else will do, because a replica that is merely silent, or
// missing from a configuration that has not committed, may still be needed for a quorum.
type Proof uint8

const (
	// LeftGroup is a committed configuration that omits it. A later replica of the group may come here.
	LeftGroup Proof = iota
	// GroupEnded is a merge or a drop. No replica of the group comes to this node again.
	GroupEnded
)

// Remove deletes the replica.
func (r *Replica) Remove(proof Proof) {
	if r.life.removed() {
		return
	}
	r.debug(event.RemovingReplica, "replica", r.self.Replica)
	next := r.self.Replica + 1
	if proof == GroupEnded {
		next = base.NoMoreReplicas
	}
	r.life.remove(&job.Removal{Group: r.group, Next: next})
	r.raft.StepDown()
	r.noticeLeadership()
	r.refuseAll(r.whyAbsent())
	r.dropCompaction()
	r.Release()
}

// Removing reports whether Remove has been called.
func (r *Replica) Removing() bool { return r.life.removed() }

// flushRemoval deletes the state, once no other change to it is under way and its span is thus known. A job
// that still holds the apply lock may go on, since nothing that it does is used.
func (r *Replica) flushRemoval() {
	if r.life.install != nil && r.life.install.job == nil {
		r.discardInstall()
	}
	if r.life.install != nil || r.checkpoints.saving != nil {
		return
	}
	r.Release()
	removal := r.life.removal
	if r.life.hasState() {
		removal.Space, removal.Span = r.meta.Space.ID, r.meta.Span
	}
	r.save(&job.Change{Removal: removal})
}

// DeleteLog ends a removal, and returns its tombstone. That is durable by now, so the next start finishes
// the job if this write is lost.
func (r *Replica) DeleteLog() base.ReplicaID {
	r.env.Out.Writes = append(r.env.Out.Writes, logdb.Write{Group: r.group, Replica: r.self.Replica, Delete: true})
	return r.life.removal.Next
}
