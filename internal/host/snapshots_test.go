package host

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

// offerOf returns the other node's offer of a shard to replica 2, on this node.
func offerOf(id base.GroupID, start, end base.Position) *pb.SnapshotOffer {
	d := shardOn(2, id, start, end)
	return &pb.SnapshotOffer{
		FormatVersion: snapshot.FormatVersion, State: apply.FirstMeta(d, trueOrigin).Proto(), Term: uint64(base.InitialTerm),
		From: wire.MemberProto(d.Config.Voters[0]), To: wire.MemberProto(d.Config.Voters[1]),
	}
}

func newReceiver(t *testing.T, contents disk.Contents) *rig {
	r := newRig(t, contents)
	r.hear(otherNode, &pb.Beat{})
	return r
}

func (r *rig) accepts(offer *pb.SnapshotOffer) *Reservation {
	r.t.Helper()
	reservation, why := r.OfferSnapshot(offer)
	if why != nil {
		r.t.Fatal(why)
	}
	return reservation
}

func (r *rig) refuses(offer *pb.SnapshotOffer, code refusal.Code, says string) {
	r.t.Helper()
	reserved := len(r.snapshots.reserved)
	_, why := r.OfferSnapshot(offer)
	if why == nil || why.GetCode() != code || !strings.Contains(why.GetMessage(), says) {
		r.t.Errorf("got %v, want %v with %q", why, code, says)
	}
	if len(r.snapshots.reserved) != reserved {
		r.t.Error("the offer holds a reservation")
	}
}

func TestReservationKeepsItsSpanUntilItIsAbandoned(t *testing.T) {
	r := newReceiver(t, disk.Contents{})
	first := r.accepts(offerOf(2, "b", "d"))
	r.flush()
	r.refuses(offerOf(3, "c", "e"), refusal.Conflict, "overlaps")
	r.refuses(offerOf(2, "x", "y"), refusal.Conflict, "overlaps")
	r.accepts(offerOf(4, "a", "b"))

	r.create(apply.FirstMeta(shardOn(2, 5, "c", "d"), trueOrigin))
	if r.replicas.byGroup[5] != nil {
		t.Error("a shard was created in a reserved span")
	}
	r.SnapshotAbandoned(first)
	r.accepts(offerOf(3, "c", "e"))
}

func TestSnapshotMayNotCoverAnotherShard(t *testing.T) {
	r := newReceiver(t, disk.Contents{})
	r.create(apply.FirstMeta(shardOn(2, 2, "b", "d"), trueOrigin))
	r.refuses(offerOf(3, "c", ""), refusal.Conflict, "overlaps")
	r.accepts(offerOf(3, "d", ""))
}

func TestReservationsAreBounded(t *testing.T) {
	r := newReceiver(t, disk.Contents{})
	r.tuning.Snapshots = 2
	first := r.accepts(offerOf(2, "a", "b"))
	r.accepts(offerOf(3, "b", "c"))
	r.refuses(offerOf(4, "c", "d"), refusal.Busy, "too many")
	r.SnapshotAbandoned(first)
	r.accepts(offerOf(4, "c", "d"))
}

func TestOfferThatCannotBeInstalledReservesNothing(t *testing.T) {
	r := newReceiver(t, disk.Contents{Tombstones: map[base.GroupID]base.ReplicaID{3: 3}})
	changed := func(change func(*pb.SnapshotOffer)) *pb.SnapshotOffer {
		offer := offerOf(2, "", "")
		change(offer)
		return offer
	}
	// These bytes are field 1000, with the value 1.
	newField := []byte{0xc0, 0x3e, 1}
	r.refuses(changed(func(o *pb.SnapshotOffer) { o.FormatVersion++ }), refusal.Foreign, "format version")
	r.refuses(changed(func(o *pb.SnapshotOffer) { o.State.ProtoReflect().SetUnknown(newField) }), refusal.Foreign, "newer format")
	r.refuses(changed(func(o *pb.SnapshotOffer) { o.From.Node++ }), refusal.Unavailable, "yet to confirm")
	r.refuses(changed(func(o *pb.SnapshotOffer) { o.To.Replica++ }), refusal.Invalid, "with replica 3")
	r.refuses(offerOf(2, "b", "a"), refusal.Invalid, "does not describe")
	r.refuses(offerOf(3, "", ""), refusal.Conflict, "no use")
	r.SetDiskFull(true)
	r.refuses(offerOf(2, "", ""), refusal.DiskFull, "is full")
}
