package apply

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

// recordKey has a zero byte, which must be escaped in a record's name.
const recordKey = "k\x00ey"

// withEveryKind returns a shard that has checkpointed a key, a reply record, and a key record of each kind. The
// value of each key record is its kind's noun and then value.
func withEveryKind(t *testing.T, time base.Time, value string) *rig {
	r := newRig(t, true)
	r.do("another", action{Do: "set", Name: "f"})
	for _, kind := range wire.KeyRecordKinds {
		r.dirty.PutKeyRecord(cache.KeyRecordID{Kind: kind, Key: recordKey, Name: "name"}, cache.KeyRecord{Time: time, Value: []byte(kind.Noun + value)})
	}
	r.restart()
	return r
}

func (r *rig) storedRecord(kind *wire.KeyRecordKind) statedb.KeyRecord {
	stored, err := r.db.KeyRecord(kind, statedb.Key{Space: r.meta.Space.ID, Position: r.meta.Space.Position(recordKey)}, "name")
	must(r.t, err)
	return stored
}

func (r *rig) view() *snapshot.Source {
	view, err := snapshot.Open(r.db, r.meta.Group, 7)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, view.Close()) })
	return view
}

// drain returns all that next gives before io.EOF.
func drain[T any](t testing.TB, next func() (T, error)) (all []T) {
	for {
		item, err := next()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, item)
	}
}

func (r *rig) throughSnapshot() *rig {
	to, view := newRig(r.t, true), r.view()
	stage, err := snapshot.NewStage(to.db, "d/arriving", view.State())
	must(r.t, err)
	for _, chunk := range drain(r.t, view.Next) {
		must(r.t, stage.Add(chunk))
	}
	must(r.t, stage.Finish())
	must(r.t, stage.Install(r.meta.Span))
	return to
}

func (r *rig) throughBackup() *rig {
	to, batches := newRig(r.t, true), r.view().Batches("")
	to.meta.Loading.Closed = true
	for i, batch := range drain(r.t, batches.Next) {
		must(r.t, wire.CheckBatch(batch, r.meta.Space, batches.Extent()))
		encoded, err := batch.MarshalVT()
		must(r.t, err)
		write := to.db.NewBatch()
		to.load(&pb.Load{Sequence: uint64(i), Batch: encoded}).WriteTo(write)
		must(r.t, write.Commit())
	}
	return to
}

func (r *rig) digestRows() (rows []*pb.DigestRow) {
	for _, page := range drain(r.t, r.view().Digests().Next) {
		rows = append(rows, page.GetRows()...)
	}
	return rows
}

func TestEveryKindOfKeyRecordSurvives(t *testing.T) {
	r := withEveryKind(t, start+1, "")
	for way, after := range map[string]*rig{"checkpoint": r, "snapshot": r.throughSnapshot(), "restore": r.throughBackup()} {
		for _, kind := range wire.KeyRecordKinds {
			if got := after.storedRecord(kind); got.Time != start+1 || string(got.Value) != kind.Noun {
				t.Errorf("after a %s, the %s is %+v", way, kind.Noun, got)
			}
		}
	}
}

func TestEveryKindOfKeyRecordShowsInADigest(t *testing.T) {
	rows := withEveryKind(t, start+1, "").digestRows()
	if !slices.IsSortedFunc(rows, snapshot.CompareRows) {
		t.Errorf("the rows are out of order: %v", rows)
	}
	for change, other := range map[string]*rig{"time": withEveryKind(t, start+2, ""), "value": withEveryKind(t, start+1, "!")} {
		others := other.digestRows()
		for _, kind := range wire.KeyRecordKinds {
			i := slices.IndexFunc(rows, func(row *pb.DigestRow) bool { return row.GetKind() == kind.InDigest })
			if i < 0 || !bytes.Equal(rows[i].GetName(), others[i].GetName()) || rows[i].GetDigest() == others[i].GetDigest() {
				t.Errorf("another %s of the %s does not show: %v and %v", change, kind.Noun, rows, others)
			} else if text := snapshot.DescribeRow(rows[i]); !strings.Contains(text, kind.Noun) {
				t.Errorf("the %s is described as %s", kind.Noun, text)
			}
		}
	}
}

func TestOnlyKeyRecordsThatLapseAreDroppedAtTheirTime(t *testing.T) {
	r := withEveryKind(t, start, "")
	copies := map[string]*rig{"snapshot": r.throughSnapshot(), "restore": r.throughBackup(), "sweep": r}
	r.restart()
	for way, after := range copies {
		for _, kind := range wire.KeyRecordKinds {
			if gone := after.storedRecord(kind).Time == 0; gone != (kind.Lapses == wire.ByTime) {
				t.Errorf("after a %s, the %s is gone: %v", way, kind.Noun, gone)
			}
		}
	}
}

func TestEveryKindOfKeyRecordIsDeletedWithItsSpan(t *testing.T) {
	r := withEveryKind(t, start+1, "")
	batch := r.db.NewBatch()
	batch.DeleteSpan(r.meta.Space.ID, r.meta.Span)
	must(t, batch.Commit())
	for _, kind := range wire.KeyRecordKinds {
		if r.storedRecord(kind).Time != 0 {
			t.Errorf("the %s is still there", kind.Noun)
		}
	}
}
