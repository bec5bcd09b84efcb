package host

import (
	"slices"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

// SnapshotSend asks the driver to offer a group's stored state to a follower, and to stream it if it
// is accepted. SnapshotSent must follow, however that ends.
type SnapshotSend struct {
	Group    base.GroupID
	From, To base.Member
	Term     base.Term
}

// Reservation keeps a span free for a snapshot that is arriving. SnapshotStaged or
// SnapshotAbandoned must follow.
type Reservation struct {
	slot   *slot
	offer  group.Offer
	staged bool
}

type snapshots struct {
	sending  int
	reserved []*Reservation
	// waiting is how many snapshots were wanted but could not start at the last look. They are looked at again
	// when their number changes, or when a tick, the end of a send or a checkpoint sets this to zero.
	waiting int
}

// overlapping reports whether a snapshot of d's group, or of any part of its span, is arriving.
func (ss *snapshots) overlapping(d base.Descriptor) bool {
	return slices.ContainsFunc(ss.reserved, func(r *Reservation) bool {
		other := r.offer.Meta.Descriptor
		return other.Group == d.Group || other.Space.ID == d.Space.ID && other.Span.Overlaps(d.Span)
	})
}

func (h *Host) flushSnapshots(out *Effects) {
	ss, box := &h.snapshots, &h.env.Out
	ss.reserved = slices.DeleteFunc(ss.reserved, func(r *Reservation) bool { return r.staged && !r.slot.Installing() })
	if ss.sending >= h.tuning.Snapshots || len(box.Snapshots) == ss.waiting {
		return
	}
	box.Snapshots = slices.DeleteFunc(box.Snapshots, func(w group.SnapshotWanted) bool {
		if ss.sending >= h.tuning.Snapshots {
			return false
		}
		wanted, ready := w.Sendable()
		if !ready || !h.condition(w.To.Node).Live {
			return !wanted
		}
		ss.sending++
		out.Snapshots = append(out.Snapshots, SnapshotSend{w.Replica.Group(), w.Replica.Self(), w.To, w.Term})
		return true
	})
	ss.waiting = len(box.Snapshots)
}

// SnapshotSent says how a send ended: with the applied index that was offered, or zero if it failed.
func (h *Host) SnapshotSent(send SnapshotSend, index base.Index) {
	h.snapshots.sending--
	h.snapshots.waiting = 0
	if s := h.replicas.byGroup[send.Group]; s != nil && s.Self() == send.From {
		h.touch(s).SnapshotSent(send.To, send.Term, index)
	}
}

// OfferSnapshot reserves the span of a snapshot that a leader offers, or refuses it, holding nothing.
func (h *Host) OfferSnapshot(offered *pb.SnapshotOffer) (*Reservation, *refusal.Error) {
	offer := group.Offer{From: wire.MemberOf(offered.GetFrom()), Term: base.Term(offered.GetTerm()), Meta: apply.MetaOf(offered.GetState())}
	d, self := offer.Meta.Descriptor, wire.MemberOf(offered.GetTo())
	switch unknown := wire.CheckKnown(offered.GetState()); {
	case offered.GetFormatVersion() != snapshot.FormatVersion:
		return nil, refusal.New(refusal.Foreign, "the snapshot has format version %d, and node %s reads version %d",
			offered.GetFormatVersion(), h.env.Name, snapshot.FormatVersion)
	case unknown != nil:
		return nil, refusal.New(refusal.Foreign, "the snapshot has a newer format than node %s reads: %v", h.env.Name, unknown)
	case !h.lineage.Trusts(offer.From.Node):
		return nil, h.notAdmitted()
	case d.Space.ID == 0 || !d.Config.Has(self) || !d.Span.Contains(d.Span.Start) || offer.Meta.Applied.Index < base.InitialIndex:
		return nil, refusal.New(refusal.Invalid, "the snapshot does not describe a shard with replica %d in it", self.Replica)
	case h.self.DiskFull && d.Group != base.ControllerGroup && !h.mayReplace(d.Group):
		return nil, refusal.New(refusal.DiskFull, "the disk of node %s is full", h.env.Name)
	}
	s := h.findOrMake(d.Group, self)
	switch {
	case s == nil || !s.Wants(offer):
		h.env.Logger.Debug(string(event.SnapshotNotNeeded), "shard", d.Group)
		return nil, refusal.New(refusal.Conflict, "node %s has no use for this snapshot of shard %d", h.env.Name, d.Group)
	case h.snapshots.overlapping(d) || slices.ContainsFunc(h.replicas.overlapping(d), func(o *group.Replica) bool { return !o.AbsorbedBy(d) }):
		h.env.Logger.Debug(string(event.SnapshotWouldOverlap), "shard", d.Group)
		return nil, refusal.New(refusal.Conflict, "the snapshot of shard %d overlaps what node %s holds or is receiving", d.Group, h.env.Name)
	case len(h.snapshots.reserved) >= h.tuning.Snapshots:
		return nil, refusal.New(refusal.Busy, "node %s is receiving too many snapshots", h.env.Name)
	}
	if h.self.DiskFull {
		s.replaceAfter = h.env.Ticks + replaceTimeouts*h.env.ElectionTicks
	}
	r := &Reservation{slot: s, offer: offer}
	h.snapshots.reserved = append(h.snapshots.reserved, r)
	return r, nil
}

// replaceTimeouts is how many election timeouts lie between two tries at a shard's snapshot on a nearly full disk.
// Nothing tells beforehand whether one will fit.
const replaceTimeouts = 30

// mayReplace reports whether a node whose disk is nearly full tries to take a snapshot all the same. It does for a
// shard that it holds. Such a replica may have fallen behind for lack of room, and the deletions that would free its
// disk can then reach it in no other way.
func (h *Host) mayReplace(shard base.GroupID) bool {
	s := h.replicas.byGroup[shard]
	if s == nil || h.self.Reserve == group.ReserveSpent {
		return false
	}
	_, holds := s.Descriptor()
	return holds && h.env.Ticks >= s.replaceAfter
}

// SnapshotStaged takes a snapshot that has arrived whole.
func (h *Host) SnapshotStaged(r *Reservation, stage *snapshot.Stage) {
	r.staged = true
	if r.slot.Removing() {
		h.env.Out.Jobs = append(h.env.Out.Jobs, &job.Discard{Stage: stage})
		return
	}
	h.touch(r.slot).Staged(r.offer, stage)
}

// SnapshotAbandoned frees the span of a snapshot that did not arrive.
func (h *Host) SnapshotAbandoned(r *Reservation) {
	h.snapshots.reserved = slices.DeleteFunc(h.snapshots.reserved, func(other *Reservation) bool { return other == r })
}
