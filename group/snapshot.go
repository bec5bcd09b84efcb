package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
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

// install is a staged snapshot on its way in.
type install struct {
	Offer
	stage *snapshot.Stage
	// begun is set once the core has stopped taking entries, and job once the ingest is handed out.
	begun bool
	job   *job.Install
	// keepsLog is set for a rebuild's copy, which the core has no part in.
	keepsLog bool
}

// Sendable reports whether a snapshot is still wanted, and whether it can start: the state DB must
// hold a configuration that names the receiver, or the receiver could not tell that it belongs.
func (w SnapshotWanted) Sendable() (wanted, ready bool) {
	r := w.Replica
	status := r.raft.Status()
	wanted = r.removal == nil && status.Role == raft.Leader && status.Term == w.Term && r.raft.Config().Has(w.To)
	return wanted, wanted && r.storage.saved.Config.Has(w.To) && r.mayShare()
}

// SnapshotSent says how sending a snapshot ended: with the index that it stood at, or zero.
func (r *Replica) SnapshotSent(to base.Member, term base.Term, index base.Index) {
	if r.removal == nil && r.raft.Status().Term == term {
		r.raft.SnapshotSent(to, index)
		r.copySent(to)
	}
}

// Wants reports whether the replica has a use for the offered snapshot. One whose handler hangs has
// none, since its applier cannot be drained.
func (r *Replica) Wants(offer Offer) bool {
	r.stir()
	return r.removal == nil && !r.hung() && !offer.Meta.Odd() &&
		(r.raft.WantsSnapshot(offer.From, offer.Term, offer.Meta.Applied) && !r.splitsFirst(offer) || r.wantsCopy(offer))
}

// Staged takes a snapshot that has arrived whole. Installing reports when it is dealt with.
func (r *Replica) Staged(offer Offer, stage *snapshot.Stage) {
	r.install = &install{Offer: offer, stage: stage}
}

// Installing reports whether a staged snapshot is neither installed nor discarded yet.
func (r *Replica) Installing() bool { return r.install != nil }

// flushInstall takes the steps of an install in their only safe order: drain the applier, check
// again that the snapshot is wanted, sync the term, ingest. Installed then resets the log, and the
// core acknowledges once that is durable.
func (r *Replica) flushInstall() {
	in := r.install
	if in == nil || in.job != nil || r.running != nil && !r.hung() || r.storage.saving != nil {
		return
	}
	if !in.begun {
		if !r.Wants(in.Offer) {
			r.debug("staged snapshot no longer wanted")
			r.discardInstall()
			return
		}
		if in.keepsLog = r.wantsCopy(in.Offer); !in.keepsLog {
			r.raft.BeginInstall()
		}
		in.begun = true
		r.noticeLeadership()
		r.abandonProposals(0)
	}
	others := r.env.Host.Overlapping(in.Meta.Descriptor)
	if !in.keepsLog && !r.raft.Durable() || slices.ContainsFunc(others, func(o *Replica) bool {
		return o.removal != nil || !o.quiet() || !o.AbsorbedBy(in.Meta.Descriptor)
	}) {
		return
	}
	in.job = &job.Install{Stage: in.stage, Meta: in.Meta, Clear: in.Meta.Span, Shard: r.newShard(in.Meta)}
	if r.shard != nil {
		// What it lost in splits that it missed is no longer its own.
		in.job.Clear = in.job.Clear.Cover(r.meta.Span)
	}
	for _, other := range others {
		r.debug("snapshot skipped a merge", "right", other.group)
		in.job.Clear, in.job.Absorbed = in.job.Clear.Cover(other.meta.Span), append(in.job.Absorbed, other.surrender().Group)
	}
	r.handOut(in.job)
}

// Installed takes back an Install job.
func (r *Replica) Installed(j *job.Install) {
	if r.shard != nil && r.meta.Span != j.Meta.Span && len(j.Absorbed) == 0 {
		r.debug("snapshot skipped a split")
	}
	r.debug("snapshot installed", "index", j.Meta.Applied.Index)
	keepsLog := r.install.keepsLog
	r.install = nil
	if r.adopt(j.Shard); keepsLog {
		r.rebuilt()
		return
	}
	r.raft.Restore(r.meta.Applied, r.meta.Config)
}

func (r *Replica) discardInstall() {
	r.handOut(&job.Discard{Stage: r.install.stage})
	r.install = nil
}
