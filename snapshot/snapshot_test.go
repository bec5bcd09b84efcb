package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

const (
	space base.SpaceID = 2
	group base.GroupID = 7
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shardState(applied uint64) *pb.ShardState {
	shard := base.Descriptor{Group: group, Space: base.Space{ID: space}, Span: base.Span{Start: "d", End: "p"}}
	return &pb.ShardState{Shard: wire.DescriptorProto(shard), AppliedIndex: applied, AppliedTerm: 2}
}

// store is a node's state DB and its staging directory.
type store struct {
	*statedb.DB
	t       *testing.T
	fs      vfs.FS
	staging string
}

func newStore(t *testing.T) store { return newStoreAt(t, vfs.NewMem(), "", true) }

func newStoreAt(t *testing.T, fs vfs.FS, dir string, small bool) store {
	db, err := statedb.Open(pebbledb.Options{FS: fs, Dir: fs.PathJoin(dir, "state"), Mode: pebbledb.Create, Node: 1, Small: small})
	must(t, err)
	s := store{db, t, fs, fs.PathJoin(dir, "staging")}
	must(t, fs.MkdirAll(s.staging, 0o700))
	t.Cleanup(func() {
		if left, err := fs.List(s.staging); err != nil || len(left) > 0 {
			t.Errorf("staging holds %q, %v", left, err)
		}
		must(t, db.Close())
	})
	return s
}

// fill writes the shard at an index, with keys under each letter, and as many reply records as fields.
func (s store) fill(applied uint64, letters string, fields int) {
	b := s.NewBatch()
	b.PutState(shardState(applied))
	for _, letter := range letters {
		for _, suffix := range []string{"", fmt.Sprint("\x00", applied)} {
			k := statedb.Key{Space: space, Position: base.Position(string(letter) + suffix)}
			b.PutKey(k, base.Revision(applied))
			b.PutField(k, "", nil)
			for i := range fields {
				b.PutField(k, fmt.Sprint(applied, "/", i), bytes.Repeat([]byte{byte(letter)}, i))
			}
		}
	}
	for i := range fields {
		b.PutRecord(group, base.ClientID{byte(i), byte(applied)}, make([]byte, 3*i))
	}
	must(s.t, b.Commit())
}

func (s store) keys(span base.Span) (lines []string) {
	keys, err := s.Keys(space, span)
	must(s.t, err)
	for keys.Next() {
		k := statedb.Key{Space: space, Position: keys.Position()}
		revision, err := s.Revision(k)
		must(s.t, err)
		fields, err := s.Fields(k, "", "", false)
		must(s.t, err)
		for fields.Next() {
			lines = append(lines, fmt.Sprintf("%q %d %q %s", k.Position, revision, fields.Field(), fields.Value()))
		}
		must(s.t, fields.Close())
	}
	must(s.t, keys.Close())
	return lines
}

// shard lists all that a snapshot carries, without the help of one.
func (s store) shard() []string {
	states, err := s.States()
	must(s.t, err)
	records, err := s.Records(group)
	must(s.t, err)
	return append(s.keys(base.Span{Start: "d", End: "p"}), states[group].String(), fmt.Sprint(records))
}

func (s store) source(chunkBytes int) *Source {
	source, err := Open(s.DB, group, chunkBytes)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, source.Close()) })
	return source
}

func (s store) stage(name string, state *pb.ShardState) *Stage {
	stage, err := NewStage(s.DB, s.fs.PathJoin(s.staging, name), state)
	must(s.t, err)
	return stage
}

func chunks(t *testing.T, source *Source) (all [][]byte) {
	for {
		chunk, err := source.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, chunk)
	}
}

func receive(stage *Stage, chunks [][]byte) error {
	for _, chunk := range chunks {
		if err := stage.Add(chunk); err != nil {
			return err
		}
	}
	return stage.Finish()
}

func (s store) install(from store, span base.Span) {
	source := from.source(1000)
	stage := s.stage("in", source.State())
	must(s.t, receive(stage, chunks(s.t, source)))
	must(s.t, stage.Install(span))
}

func TestInstallReplacesTheClearedSpanAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		letters string
		fields  int
	}{
		"empty": {"", 0}, "in memory": {"cdop", 2}, "one table": {"cdop", 30}, "many tables": {"cdghop", 150},
		"only records": {"", 200}, "only keys": {"defghijklmno", 0},
	} {
		for _, span := range []base.Span{{Start: "d", End: "p"}, {Start: "b", End: "r"}, {}} {
			t.Run(fmt.Sprintf("%s in %q", name, span), func(t *testing.T) {
				from, to := newStore(t), newStore(t)
				from.fill(9, c.letters, c.fields)
				to.fill(3, "abcdegopqrs", 3)
				want := from.keys(base.Span{Start: "d", End: "p"})
				if span.End != "" {
					want = slices.Concat(to.keys(base.Span{End: span.Start}), want, to.keys(base.Span{Start: span.End}))
				}
				to.install(from, span)
				if got := to.keys(base.Span{}); !slices.Equal(got, want) {
					t.Errorf("got %d fields, want %d", len(got), len(want))
				}
				if !slices.Equal(to.shard(), from.shard()) {
					t.Error("the shards differ")
				}
			})
		}
	}
}

func TestSourceOutlivesItsShard(t *testing.T) {
	newer := newStore(t)
	newer.fill(20, "efn", 100)
	for name, disturb := range map[string]func(store){
		"overwritten":    func(s store) { s.fill(10, "dgo", 200) },
		"installed over": func(s store) { s.install(newer, base.Span{}) },
		"deleted": func(s store) {
			b := s.NewBatch()
			b.DeleteSpan(space, base.Span{})
			b.DeleteShard(group)
			must(t, b.Commit())
		},
	} {
		s := newStore(t)
		s.fill(9, "dgo", 60)
		want, source := chunks(t, s.source(100)), s.source(100)
		first, err := source.Next()
		must(t, err)
		disturb(s)
		for range 6 {
			s.fill(11, "x", 250) // Flushes and compactions follow.
		}
		if got := append([][]byte{first}, chunks(t, source)...); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s: the chunks changed", name)
		}
	}
}

func TestChunksMayCutRecordsAnywhere(t *testing.T) {
	from := newStore(t)
	from.fill(9, "do", 20)
	for _, chunkBytes := range []int{1, 7, 64, 1 << 20} {
		to := newStore(t)
		all := chunks(t, from.source(chunkBytes))
		if n := len(slices.MaxFunc(all, func(a, b []byte) int { return len(a) - len(b) })); n > chunkHeaderBytes+chunkBytes+checksumBytes {
			t.Errorf("a chunk for %d bytes has %d", chunkBytes, n)
		}
		stage := to.stage("in", shardState(9))
		must(t, receive(stage, all))
		must(t, stage.Install(base.Span{}))
		if !slices.Equal(to.shard(), from.shard()) {
			t.Errorf("with chunks of %d bytes the shards differ", chunkBytes)
		}
	}
}

func TestSecondSnapshotDuringTheFirst(t *testing.T) {
	older, newer, to := newStore(t), newStore(t), newStore(t)
	older.fill(5, "de", 100)
	newer.fill(9, "fg", 100)
	first, all := to.stage("first", shardState(5)), chunks(t, older.source(1000))
	for _, chunk := range all[:len(all)/2] {
		must(t, first.Add(chunk))
	}
	to.install(newer, base.Span{})
	must(t, first.Discard())
	if !slices.Equal(to.shard(), newer.shard()) {
		t.Error("the shards differ")
	}
}

func TestCorruptSnapshotChangesNothing(t *testing.T) {
	from, to := newStore(t), newStore(t)
	from.fill(9, "dgo", 60)
	to.fill(3, "e", 3)
	good, before := chunks(t, from.source(1000)), to.shard()
	last := len(good) - 1
	flipped := bytes.Clone(good[last])
	flipped[20] ^= 1
	stream := func(records ...[]byte) [][]byte {
		return [][]byte{encodeChunk(shardState(9), 0, true, slices.Concat(records...))}
	}
	key := func(position string) []byte { return appendRecord(nil, kindKey, position, make([]byte, revisionBytes)) }
	field := func(name string) []byte { return appendRecord(nil, kindField, name, nil) }
	reply := func(client string) []byte { return appendRecord(nil, kindReply, strings.Repeat(client, 16), nil) }
	for name, chunks := range map[string][][]byte{
		"flipped bit":        append(good[:last:last], flipped),
		"short chunk":        {good[0][:5]},
		"missing chunk":      slices.Concat(good[:8], good[9:]),
		"repeated chunk":     slices.Concat(good[:9], good[8:]),
		"cut stream":         good[:last],
		"no chunks":          nil,
		"chunk after last":   append(good[:last+1:last+1], encodeChunk(shardState(9), ChunkNumber(last+1), true, nil)),
		"another offer":      {encodeChunk(shardState(8), 0, true, nil)},
		"cut record":         stream(key("e")[:12]),
		"oversized record":   stream([]byte{byte(kindField), 255, 255, 255, 255, 255, 255, 255, 255}),
		"unknown record":     stream(appendRecord(nil, 200, "", nil)),
		"key below the span": stream(key("c")),
		"key at its end":     stream(key("e"), key("p")),
		"repeated key":       stream(key("e"), field(""), key("e")),
		"short revision":     stream(appendRecord(nil, kindKey, "e", nil)),
		"field with no key":  stream(field("f")),
		"unordered fields":   stream(key("e"), field("g"), field("f")),
		"key after replies":  stream(reply("a"), key("e")),
		"unordered replies":  stream(reply("b"), reply("a")),
		"long client":        stream(reply("ab")),
	} {
		stage := to.stage("in", shardState(9))
		if err := receive(stage, chunks); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
		if stage.Install(base.Span{}) == nil || !slices.Equal(to.shard(), before) {
			t.Errorf("%s: it was installed", name)
		}
	}
}

func TestBadOffersAndCallsAreRefused(t *testing.T) {
	s := newStore(t)
	if _, err := Open(s.DB, group, 100); !errors.Is(err, ErrNoShard) {
		t.Errorf("a source with no shard: %v", err)
	}
	inverted, hashed := shardState(9), shardState(9)
	inverted.Shard.Start, hashed.Shard.Space.Hashed = []byte("z"), true
	for _, state := range []*pb.ShardState{nil, inverted} {
		if _, err := NewStage(s.DB, "staging/in", state); !errors.Is(err, ErrCorrupt) {
			t.Errorf("offer %v: %v", state, err)
		}
	}
	s.fill(9, "dg", 60)
	all := chunks(t, s.source(1000))
	if err := receive(s.stage("hashed", hashed), all); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a position shorter than its hash: %v", err)
	}
	if err := s.stage("early", shardState(9)).Install(base.Span{}); !errors.Is(err, errUnfinished) {
		t.Errorf("an install before Finish: %v", err)
	}
	narrow := s.stage("narrow", shardState(9))
	must(t, receive(narrow, all))
	if narrow.Install(base.Span{Start: "e"}) == nil {
		t.Error("an install cleared less than its span")
	}
}

func TestMemoryStaysFlatForOneHugeKey(t *testing.T) {
	const valueBytes, batches, fieldsPerBatch, chunkBytes, allowed = 32 << 10, 16, 64, 256 << 10, 6 << 20
	from, to := newStoreAt(t, vfs.Default, t.TempDir(), true), newStoreAt(t, vfs.Default, t.TempDir(), false)
	from.fill(9, "e", 0)
	k, value, random := statedb.Key{Space: space, Position: "e"}, make([]byte, valueBytes), rand.NewChaCha8([32]byte{})
	for batch := range batches {
		b := from.NewBatch()
		for i := range fieldsPerBatch {
			_, _ = random.Read(value)
			b.PutField(k, fmt.Sprintf("%02d/%02d", batch, i), value)
		}
		must(t, b.Commit())
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, source, stage := heap(), from.source(chunkBytes), to.stage("in", shardState(9))
	for n := 1; ; n++ {
		chunk, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, errors.Join(err, stage.Add(chunk)))
		if n%16 == 0 && heap()-before > allowed {
			t.Fatalf("after %d chunks the heap has grown by %d bytes", n, heap()-before)
		}
	}
	must(t, errors.Join(stage.Finish(), stage.Install(base.Span{})))
	if got, _, err := to.Field(k, "15/63"); err != nil || !bytes.Equal(got, value) {
		t.Errorf("the last field differs: %v", err)
	}
}

// FuzzStage tries its input as a chunk, and also as the records of a chunk with a good checksum.
func FuzzStage(f *testing.F) {
	records := appendRecord(appendRecord(nil, kindKey, "e\x00", make([]byte, revisionBytes)), kindField, "f", make([]byte, 3000))
	records = appendRecord(records, kindReply, make([]byte, 16), []byte("reply"))
	f.Add(records)
	f.Add(records[:40])
	f.Add(encodeChunk(shardState(9), 0, true, records))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, input []byte) {
		s := newStore(t)
		for _, chunk := range [][]byte{input, encodeChunk(shardState(9), 0, true, input)} {
			stage := s.stage("in", shardState(9))
			if err := receive(stage, [][]byte{chunk}); errors.Is(err, ErrCorrupt) {
				must(t, stage.Discard())
				continue
			}
			must(t, stage.Install(base.Span{}))
			if again := chunks(t, s.source(len(chunk))); len(again) != 1 || !bytes.Equal(again[0], chunk) {
				t.Fatalf("%x came back as %x", chunk, again)
			}
		}
	})
}
