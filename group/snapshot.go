package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/snapshot"
)

// Offer is a leader's snapshot, as it announces itself.
type Offer struct {
	From base.Member
	Term base.Term
	Meta apply.Meta
}

// install is a snapshot that has arrived whole, on its way to replacing the replica's state.
type install struct {
	Offer
	stage *snapshot.Stage
	// begun is set once the core has stopped taking entries, and job once the ingest is handed out.
	begun bool
	job   *job.Install
	// keepsLog is set for a rebuild's copy, in which the core has no part.
	keepsLog bool
}

// Sendable reports whether a snapshot is still wanted, and whether it can start. The state DB must hold a
// configuration that names the receiver, or the receiver could not tell that it belongs to the group.
func (w SnapshotWanted) Sendable() (wanted, ready bool) {
	r := w.Replica
	status := r.raft.Status()
	wanted = !r.life.removed() && status.Role == raft.Leader && status.Term == w.Term && r.raft.Config().Has(w.To)
	return wanted, wanted && r.checkpoints.saved.Config.Has(w.To) && r.mayShare()
}

// SnapshotSent says how sending a snapshot ended: with the index that it stood at, or with zero if it failed.
func (r *Replica) SnapshotSent(to base.Member, term base.Term, index base.Index) {
	if !r.life.removed() && r.raft.Status().Term == term {
		r.raft.SnapshotSent(to, index)
		r.leader.poll.CopySent(to, r.env.Ticks+r.env.ElectionTicks)
	}
}

// Wants reports whether the replica has a use for the offered snapshot. One whose handler hangs has
// none, since it cannot get its apply lock back.
func (r *Replica) Wants(offer Offer) bool {
	r.wake()
	return !r.life.removed() && !r.life.hung() && !offer.Meta.Divergent() &&
		(r.raft.WantsSnapshot(offer.From, offer.Term, offer.Meta.Applied) && !r.splitsFirst(offer) || r.wantsCopy(offer))
}

// Staged takes a snapshot that has arrived whole. Installing reports when it has been dealt with.
func (r *Replica) Staged(offer Offer, stage *snapshot.Stage) {
	r.life.beginInstall(&install{Offer: offer, stage: stage})
}

// Installing reports whether a staged snapshot is neither installed nor discarded yet.
func (r *Replica) Installing() bool { return r.life.install != nil }

// flushInstall takes the steps of an install in their only safe order. It waits for the apply lock, checks
// again that the snapshot is wanted, waits until the term is durable, and has the files ingested. Installed
// then resets the log, and the core acknowledges the snapshot once that is durable too.
func (r *Replica) flushInstall() {
	in := r.life.install
	if in == nil || in.job != nil || r.life.run != nil && !r.life.hung() || r.checkpoints.saving != nil {
		return
	}
	if !in.begun {
		if !r.Wants(in.Offer) {
			r.debug(event.SnapshotNoLongerWanted)
			r.discardInstall()
			return
		}
		in.begun, in.keepsLog = true, r.wantsCopy(in.Offer)
		if !in.keepsLog {
			r.raft.BeginInstall()
		}
		r.noticeLeadership()
		r.abandonProposals(0)
	}
	// The snapshot may cover replicas that its shard has merged away, but only once they are quiet.
	others := r.env.Host.Overlapping(in.Meta.Descriptor)
	inTheWay := func(o *Replica) bool { return o.life.removed() || !o.quiet() || !o.AbsorbedBy(in.Meta.Descriptor) }
	if !in.keepsLog && !r.raft.Durable() || slices.ContainsFunc(others, inTheWay) {
		return
	}
	in.job = &job.Install{Stage: in.stage, Meta: in.Meta, Clear: in.Meta.Span, Shard: r.env.newShard(in.Meta)}
	if r.life.hasState() {
		// The keys that the shard lost, in splits that this replica missed, are no longer its own.
		in.job.Clear = in.job.Clear.Cover(r.meta.Span)
	}
	for _, other := range others {
		r.debug(event.SnapshotSkippedMerge, "right", other.group)
		in.job.Clear = in.job.Clear.Cover(other.meta.Span)
		in.job.Absorbed = append(in.job.Absorbed, other.surrender().Group)
	}
	r.env.Out.hand(in.job)
}

// Installed takes back an Install job.
func (r *Replica) Installed(j *job.Install) {
	if r.life.hasState() && r.meta.Span != j.Meta.Span && len(j.Absorbed) == 0 {
		r.debug(event.SnapshotSkippedSplit)
	}
	r.debug(event.SnapshotInstalled, "index", j.Meta.Applied.Index)
	in := r.life.endInstall()
	r.adopt(j.Shard)
	if !in.keepsLog {
		r.raft.Restore(r.meta.Applied, r.meta.Config)
		return
	}
	// The entries that a rebuild's copy stands for are never applied here.
	r.env.Logger.Info("replica rebuilt", "shard", r.group, "index", r.meta.Applied.Index)
	r.raft.Applied(r.meta.Applied.Index)
	r.raft.Evict(r.env.CacheBytes)
}

func (r *Replica) discardInstall() { r.env.Out.hand(&job.Discard{Stage: r.life.endInstall().stage}) }
