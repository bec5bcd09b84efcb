package layout

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// commit has the layout take a draft's rows, as it would once they were written.
func commit(t *testing.T, d *Draft) []*Shard {
	t.Helper()
	changes := d.Seal()
	var rows []Row
	for _, encoded := range changes.GetRows() {
		r, err := DecodeRow(encoded)
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, r)
	}
	return d.Layout.Advance(changes.GetVersion(), rows)
}

// withSpace returns a layout with one space, which is cut at "m".
func withSpace(t *testing.T) (l *Layout, left, right *Shard) {
	d := NewDraft(New(), 0)
	in := base.Space{ID: d.NewSpaceID(), Name: "s", Machine: "kv"}
	d.Put(SpaceRow(&pb.SpaceRow{Space: wire.SpaceProto(in), Replicas: 1}))
	for _, span := range []base.Span{{End: "m"}, {Start: "m"}} {
		config := FirstConfig([]base.NodeID{1})
		d.Put(ShardRow(base.Descriptor{Group: d.NewShardID(), Space: in, Span: span, Epoch: FirstEpoch, Config: config}, Marks{}))
	}
	made := commit(t, d)
	return d.Layout, made[0], made[1]
}

func TestAPositionIsFoundInTheShardThatHoldsIt(t *testing.T) {
	l, left, right := withSpace(t)
	for position, want := range map[base.Position][]*Shard{"": {left, right}, "l": {left, right}, "m": {right}, "z": {right}} {
		if got := slices.Collect(l.Named["s"].From(position)); !slices.Equal(got, want) {
			t.Errorf("from %q there are %d shards, want the last %d", position, len(got), len(want))
		}
	}
	if left.RightNeighbour() != right {
		t.Error("the right shard is not the left one's neighbour")
	}
}

func TestAMergedShardKeepsItsRowAndLeavesItsSpace(t *testing.T) {
	l, left, right := withSpace(t)
	d, wide := NewDraft(l, 0), left.Descriptor
	wide.Span.End, wide.Epoch = "", left.Epoch+1
	d.Put(ShardRow(wide, Marks{}))
	d.Put(ShardRow(right.Descriptor, Marks{Merged: true}))
	if changed := commit(t, d); len(changed) != 2 || l.Named["s"].ShardCount() != 1 || !l.Shards[right.Group].Gone() {
		t.Errorf("%d shards changed, and the space has %d", len(changed), l.Named["s"].ShardCount())
	}
	if _, refused := l.FindShard(right.Group); refused.GetCode() != refusal.NotFound {
		t.Errorf("the merged shard was found: %v", refused)
	}
}

func TestChangesLeaveOutRowsThatWereRewritten(t *testing.T) {
	l, left, _ := withSpace(t)
	before, d := l.Version, NewDraft(l, 0)
	d.Put(ShardRow(left.Descriptor, Marks{Pinned: true}))
	if changed := commit(t, d); len(changed) != 0 {
		t.Errorf("pinning changed %d descriptors", len(changed))
	}
	if all, latest := len(l.Changes(0).GetRows()), len(l.Changes(before).GetRows()); uint64(all) != before || latest != 1 {
		t.Errorf("there are %d rows, and %d since version %d", all, latest, before)
	}
}

func TestEndedOperationsGiveUpTheirSlotsOldestFirst(t *testing.T) {
	l := New()
	for _, n := range []int{KeptOperations, 1} {
		d := NewDraft(l, 0)
		for range n {
			d.Start(NewOperation(KindSet, base.Space{}, 0, 1, "").Done())
		}
		commit(t, d)
	}
	if len(l.Operations.bySlot) != KeptOperations || l.Operations.ByID[1].Exists() || !l.Operations.ByID[2].Exists() {
		t.Errorf("%d slots are in use", len(l.Operations.bySlot))
	}
}

func TestARunningOperationHoldsItsShardUntilItEnds(t *testing.T) {
	l, left, right := withSpace(t)
	d := NewDraft(l, 0)
	d.Start(NewOperation(KindMove, left.Space, left.Group, 1, ""))
	commit(t, d)
	op := l.Operations.HolderOf(left.Group, left.Space.ID)
	if !op.Running() || l.Operations.HolderOf(right.Group, right.Space.ID).Exists() {
		t.Fatal("the move must hold its own shard, and no other")
	}
	d = NewDraft(l, 0)
	d.Update(op.Failed("it was a test"))
	commit(t, d)
	if l.Operations.HolderOf(left.Group, left.Space.ID).Exists() {
		t.Error("a move that has ended holds its shard")
	}
}
