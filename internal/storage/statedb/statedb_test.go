package statedb

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	sharddpb "github.com/shardd/shardd/proto"
)

type tester interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func create(t tester, small bool) *DB {
	db, err := Open(pebbledb.Options{FS: vfs.NewMem(), Dir: "state", Mode: pebbledb.Create, Node: 1, Small: small})
	must(t, err)
	t.Cleanup(func() {
		if db.Err() == nil {
			must(t, db.Close())
		} else {
			_ = db.Close()
		}
	})
	return db
}

// model holds each key's fields. A key's revision is the number of its fields.
type model map[Key]map[string]string

func (m model) change(t *rapid.T, b *Batch) {
	k := drawKey(t)
	switch rapid.IntRange(0, 9).Draw(t, "change") {
	case 9:
		span := drawSpan(t)
		b.DeleteSpan(k.Space, span)
		maps.DeleteFunc(m, func(o Key, _ map[string]string) bool { return o.Space == k.Space && span.Contains(o.Position) })
		return
	case 7, 8:
		b.ClearKey(k)
		delete(m, k)
	case 6:
		if field := text(t, "field"); len(m[k]) > 1 {
			b.DeleteField(k, field)
			delete(m[k], field)
		}
	}
	for range rapid.IntRange(0, 8).Draw(t, "puts") {
		if m[k] == nil {
			m[k] = map[string]string{}
		}
		field, value := text(t, "field"), text(t, "value")
		b.PutField(k, field, []byte(value))
		m[k][field] = value
	}
	if m[k] != nil {
		b.PutKey(k, base.Revision(len(m[k])))
	}
}

func (m model) checkKey(t *rapid.T, db *DB, k Key) {
	if revision, err := db.Revision(k); err != nil || int(revision) != len(m[k]) {
		t.Fatalf("revision %d, %v; want %d", revision, err, len(m[k]))
	}
	from, to, descending := text(t, "from"), text(t, "to"), rapid.Bool().Draw(t, "descending")
	stored, exists := m[k][from]
	if value, found, err := db.Field(k, from); err != nil || found != exists || string(value) != stored {
		t.Fatalf("field %q, %v, %v; want %q, %v", value, found, err, stored, exists)
	}
	var got, want [][2]string
	for _, field := range slices.Sorted(maps.Keys(m[k])) {
		if field >= from && (to == "" || field < to) {
			want = append(want, [2]string{field, m[k][field]})
		}
	}
	if descending {
		slices.Reverse(want)
	}
	it, err := db.Fields(k, from, to, descending)
	must(t, err)
	for it.Next() {
		got = append(got, [2]string{it.Field(), string(it.Value())})
	}
	if err := it.Close(); err != nil || !slices.Equal(got, want) {
		t.Fatalf("fields %q, %v; want %q", got, err, want)
	}
}

func (m model) checkSpan(t *rapid.T, db *DB, space base.SpaceID, span base.Span) {
	sizes, total := map[base.Position]int64{}, int64(0)
	for k, fields := range m {
		if k.Space == space && span.Contains(k.Position) {
			sizes[k.Position] = int64(len(k.Position))
			for field, value := range fields {
				sizes[k.Position] += int64(len(field) + len(value))
			}
			total += sizes[k.Position]
		}
	}
	want := slices.Sorted(maps.Keys(sizes))
	if got := positions(t, db, space, span); !slices.Equal(got, want) {
		t.Fatalf("keys %q, want %q", got, want)
	}
	if size, err := db.Size(space, span); err != nil || size != total {
		t.Fatalf("size %d, %v; want %d", size, err, total)
	}
	var best base.Position
	var before, imbalance int64
	for i, p := range want {
		if off := max(2*before-total, total-2*before); i == 1 || i > 1 && off < imbalance {
			best, imbalance = p, off
		}
		before += sizes[p]
	}
	if middle, err := db.Middle(space, span); err != nil || middle != best {
		t.Fatalf("middle %q, %v; want %q", middle, err, best)
	}
}

func positions(t tester, db *DB, space base.SpaceID, span base.Span) (all []base.Position) {
	it, err := db.Keys(space, span)
	must(t, err)
	for it.Next() {
		all = append(all, it.Position())
	}
	must(t, it.Close())
	return all
}

func TestStateBehavesAsAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		db, m := create(t, true), model{}
		db.limits.ingestBatch = rapid.IntRange(1, 400).Draw(t, "ingested bytes")
		for i := range 25 {
			b := db.NewBatchOf(0, fmt.Sprint("staged", i))
			m.change(t, b)
			must(t, b.Commit())
			if rapid.IntRange(0, 19).Draw(t, "flush") == 19 {
				must(t, db.store.Pebble.Flush())
			}
			k := drawKey(t)
			m.checkKey(t, db, k)
			m.checkSpan(t, db, k.Space, drawSpan(t))
			m.checkSpan(t, db, k.Space, base.Span{})
		}
	})
}

func TestClearKeySparesNeighboursAndLaterPuts(t *testing.T) {
	for _, fields := range []int{1, maxPointDeletes, maxPointDeletes + 1, 1000} {
		db := create(t, true)
		keys := []Key{{2, "a"}, {2, "a\x00"}, {2, "a\x00\x00"}, {2, "b"}}
		b := db.NewBatch()
		for _, k := range keys {
			b.PutKey(k, 1)
			for i := range fields {
				b.PutField(k, fmt.Sprint(i), nil)
			}
		}
		must(t, b.Commit())
		b = db.NewBatch()
		b.ClearKey(keys[3])
		b.ClearKey(keys[1])
		b.PutKey(keys[1], 2)
		b.PutField(keys[1], "0", []byte("new"))
		must(t, b.Commit())

		for i, want := range []int{fields, 1, fields, 0} {
			it, err := db.Fields(keys[i], "", "", false)
			must(t, err)
			got := 0
			for it.Next() {
				got++
			}
			if err := it.Close(); err != nil || got != want {
				t.Errorf("of %d fields, %q has %d, %v; want %d", fields, keys[i].Position, got, err, want)
			}
		}
		if got := positions(t, db, 2, base.Span{}); len(got) != 3 {
			t.Errorf("keys %q", got)
		}
	}
}

func TestShardsKeepTheirStateAndRecordsApart(t *testing.T) {
	db := create(t, true)
	b := db.NewBatch()
	for _, group := range []base.GroupID{255, 256} {
		b.PutState(&pb.ShardState{Shard: &sharddpb.Descriptor{Shard: uint64(group)}, AppliedIndex: 7})
		for _, client := range []byte{255, 0, 9} {
			b.PutRecord(group, base.ClientID{client}, []byte{client})
		}
	}
	b.DeleteRecord(256, base.ClientID{9})
	b.DeleteShard(255)
	must(t, b.Commit())

	if states, err := db.States(); err != nil || len(states) != 1 || states[256].GetAppliedIndex() != 7 {
		t.Errorf("states %v, %v", states, err)
	}
	for group, want := range map[base.GroupID][]Record{255: nil, 256: {{base.ClientID{0}, []byte{0}}, {base.ClientID{255}, []byte{255}}}} {
		if got, err := db.Records(group); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("records of %d: %v, %v; want %v", group, got, err, want)
		}
	}
}

func TestTombstoneNeverGoesDown(t *testing.T) {
	db := create(t, true)
	for _, batch := range [][]base.ReplicaID{{3}, {7, 5}, {2}} {
		b := db.NewBatch()
		for _, next := range batch {
			b.PutTombstone(4, next)
		}
		must(t, b.Commit())
	}
	if got, err := db.Tombstones(); err != nil || len(got) != 1 || got[4] != 7 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMalformedKeyIsDamage(t *testing.T) {
	db := create(t, true)
	must(t, db.store.Pebble.Set(appendKey(nil, Key{2, "a"}, markEnd, ""), nil, nil))
	it, err := db.Keys(2, base.Span{})
	must(t, err)
	if more, err := it.Next(), it.Close(); more || !errors.Is(err, pebbledb.ErrDamaged) {
		t.Errorf("got %v, %v", more, err)
	}
}

func TestEstimatesOfLargeSpansAreClose(t *testing.T) {
	const keys, valueBytes = 8000, 500
	position := func(i int) base.Position { return base.Position(fmt.Sprintf("a/long/common/prefix/%05d", i)) }
	for _, flush := range []bool{false, true} {
		db := create(t, false)
		db.limits.exactSize, db.limits.exactMiddle = 64<<10, 64<<10
		random := rand.NewChaCha8([32]byte{})
		for range 2 { // Writing twice must not count twice.
			b := db.NewBatch()
			for i := range keys {
				value := make([]byte, valueBytes) // It compresses to a quarter.
				_, _ = random.Read(value[:valueBytes/4])
				b.PutKey(Key{2, position(i)}, 1)
				b.PutField(Key{2, position(i)}, "", value)
			}
			must(t, b.Commit())
		}
		if flush {
			must(t, db.store.Pebble.Flush())
		}
		want := int64(keys * (valueBytes + len(position(0))))
		if size, err := db.Size(2, base.Span{}); err != nil || size < want*3/4 || size > want*5/4 {
			t.Errorf("flushed %v: size %d, %v; want about %d", flush, size, err, want)
		}
		if middle, err := db.Middle(2, base.Span{}); err != nil || middle < position(keys*2/5) || middle > position(keys*3/5) {
			t.Errorf("flushed %v: middle %q, %v; want about %q", flush, middle, err, position(keys/2))
		}
	}
}

func TestMiddleNeverCutsAHugeKey(t *testing.T) {
	db := create(t, true)
	db.limits.exactMiddle = 16 << 10
	b := db.NewBatch()
	b.PutKey(Key{2, "huge"}, 1)
	for i := range 500 {
		b.PutField(Key{2, "huge"}, fmt.Sprint(i), []byte(strings.Repeat("v", 1000)))
	}
	for _, p := range []base.Position{"a", "y", "z"} {
		b.PutKey(Key{2, p}, 1)
		b.PutField(Key{2, p}, "", nil)
	}
	must(t, b.Commit())
	for span, want := range map[base.Span]base.Position{{}: "huge", {Start: "b"}: "y", {Start: "b", End: "x"}: ""} {
		if got, err := db.Middle(2, span); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", span, got, err, want)
		}
	}
}

func BenchmarkField(b *testing.B) {
	db := create(b, false)
	keys, batch := make([]Key, 100_000), db.NewBatch()
	for i := range keys {
		keys[i] = Key{2, base.Position(fmt.Sprint("key", i))}
		batch.PutKey(keys[i], 1)
		batch.PutField(keys[i], "", make([]byte, 100))
	}
	must(b, batch.Commit())
	must(b, db.store.Pebble.Flush())
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, found, err := db.Field(keys[i*7919%len(keys)], ""); !found {
			b.Fatal(err)
		}
	}
}
