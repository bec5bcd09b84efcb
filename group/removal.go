package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/logdb"
)

// Proof is why a replica may be deleted. Nothing else will do: a replica that is merely silent, or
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
	if r.removal != nil {
		return
	}
	r.debug("removing replica", "replica", r.self.Replica)
	r.removal = &job.Removal{Group: r.group, Next: r.self.Replica + 1}
	if proof == GroupEnded {
		r.removal.Next = base.NoMoreReplicas
	}
	r.raft.StepDown()
	r.noticeLeadership()
	r.refuseAll(r.absent())
	r.dropCompaction()
	r.Release()
}

// Removing reports whether Remove has been called.
func (r *Replica) Removing() bool { return r.removal != nil }

// flushRemoval deletes the state, once no other change to it is under way and its span is thus
// known. A job that still holds the baton may go on: nothing that it does is used.
func (r *Replica) flushRemoval() {
	if r.install != nil && r.install.job == nil {
		r.discardInstall()
	}
	if r.install != nil || r.storage.saving != nil {
		return
	}
	r.Release()
	if r.shard != nil {
		r.removal.Space, r.removal.Span = r.meta.Space.ID, r.meta.Span
	}
	r.save(&job.Change{Removal: r.removal})
}

// DeleteLog ends a removal. The tombstone is durable by now, so start-up finishes the job if this
// write is lost. It returns the tombstone.
func (r *Replica) DeleteLog() base.ReplicaID {
	r.env.Out.Writes = append(r.env.Out.Writes, logdb.Write{Group: r.group, Replica: r.self.Replica, Delete: true})
	return r.removal.Next
}
