package logdb

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"pgregory.net/rapid"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/wire"
)

type tester interface {
	Helper()
	Fatal(...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t tester, fs vfs.FS, mode pebbledb.Mode) *DB {
	db, err := Open(pebbledb.Options{FS: fs, Dir: "log", Mode: mode, Node: 1, Small: true})
	must(t, err)
	return db
}

func create(t *testing.T) *DB {
	db := open(t, vfs.NewMem(), pebbledb.Create)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func id(index base.Index, term base.Term) raft.EntryID { return raft.EntryID{Index: index, Term: term} }

func entries(from, through base.Index, term base.Term) (all []raft.Entry) {
	for i := from; i <= through; i++ {
		all = append(all, raft.Entry{EntryID: id(i, term), Kind: raft.EntryCommands, Data: fmt.Appendf(nil, "%d/%d", i, term)})
	}
	return all
}

func write(w raft.Write) Write { return Write{Group: 1, Replica: 2, Write: w} }

// model is a log as a slice.
type model struct {
	head    Head
	entries []raft.Entry
}

func (m *model) last() base.Index { return m.head.Base.Index + base.Index(len(m.entries)) }

func (m *model) after(index base.Index) int { return int(index - m.head.Base.Index) }

// drawWrite draws a valid write and applies it to the model.
func (m *model) drawWrite(t *rapid.T) Write {
	chance := func(label string, n int) bool { return rapid.IntRange(1, n).Draw(t, label) == n }
	between := func(label string, low, high base.Index) base.Index {
		return base.Index(rapid.Uint64Range(uint64(low), uint64(high)).Draw(t, label))
	}
	w := Write{Group: m.head.Group, Replica: m.head.Replica}
	if w.Replica == 0 || chance("new replica", 30) {
		w.Replica, w.Delete = w.Replica+1, chance("delete", 2)
		*m = model{head: Head{Group: w.Group, Replica: w.Replica}}
	}
	if m.head.Hard.Term == 0 || chance("new term", 3) {
		w.Hard = raft.HardState{Term: m.head.Hard.Term + 1, Vote: base.ReplicaID(between("vote", 0, 3))}
		m.head.Hard = w.Hard
	}
	if m.head.Base.Index == 0 || chance("reset", 20) {
		w.Reset = id(between("base", 1, 300), m.head.Hard.Term)
		m.head.Base, m.entries = w.Reset, nil
	}
	first := m.last() + 1
	if chance("overwrite", 4) {
		first = between("first", m.head.Base.Index+1, first)
	}
	if w.Entries = entries(first, first+between("count", 0, 5)-1, m.head.Hard.Term); len(w.Entries) > 0 {
		if e := &w.Entries[0]; chance("large", 60) {
			e.Data = bytes.Repeat(e.Data, runBytes/len(e.Data)+1)
		} else if chance("config", 8) {
			e.Kind, e.Data, e.Config = raft.EntryConfig, nil, &base.Config{Index: first, Voters: []base.Member{{Node: 1, Replica: 1}}}
		}
		m.entries = append(m.entries[:m.after(first-1)], w.Entries...)
	}
	if len(m.entries) > 0 && chance("truncate", 8) {
		n := m.after(between("through", m.head.Base.Index+1, m.last()))
		w.Truncate = m.entries[n-1].EntryID
		m.head.Base, m.entries = w.Truncate, m.entries[n:]
	}
	return w
}

func (m *model) check(t *rapid.T, db *DB) {
	applied := rapid.IntRange(0, len(m.entries)).Draw(t, "applied")
	want := raft.Stored{Hard: m.head.Hard, Base: m.head.Base, Tail: append([]raft.Entry(nil), m.entries[applied:]...)}
	for _, e := range m.entries[:applied] {
		want.Applied = append(want.Applied, raft.EntryInfo{Term: e.Term, Size: e.Size()})
	}
	got, err := db.Stored(m.head.Group, m.head.Base.Index+base.Index(applied))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("stored %.20v, %v; want %.20v", got, err, want)
	}

	from := m.head.Base.Index + base.Index(rapid.IntRange(0, len(m.entries)+1).Draw(t, "from"))
	through, budget := from+base.Index(rapid.IntRange(0, 9).Draw(t, "more")), rapid.IntRange(0, 500).Draw(t, "budget")
	var fits []raft.Entry
	for i, left := from, budget; i > m.head.Base.Index && i <= min(through, m.last()); i++ {
		e := m.entries[m.after(i)-1]
		if left -= e.Size(); left < 0 && i > from {
			break
		}
		fits = append(fits, e)
	}
	if got, err := db.Entries(m.head.Group, from, through, budget); err != nil || !reflect.DeepEqual(got, fits) {
		t.Fatalf("entries %.20v, %v; want %.20v", got, err, fits)
	}
}

func TestLogBehavesAsASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fs := vfs.NewMem()
		db := open(t, fs, pebbledb.Create)
		defer func() { must(t, db.Close()) }()
		models := []*model{{head: Head{Group: 1}}, {head: Head{Group: 2}}, {head: Head{Group: 1<<64 - 1}}}
		pick := func() *model { return models[rapid.IntRange(0, len(models)-1).Draw(t, "group")] }
		for range 20 {
			var writes []Write
			for range rapid.IntRange(1, 6).Draw(t, "writes") {
				if m := pick(); rapid.IntRange(0, 40).Draw(t, "remove") == 40 {
					*m, writes = model{head: Head{Group: m.head.Group}}, append(writes, Write{Group: m.head.Group, Delete: true})
				} else {
					writes = append(writes, m.drawWrite(t))
				}
			}
			must(t, db.Commit(writes))
			if rapid.IntRange(0, 9).Draw(t, "reopen") == 9 {
				must(t, db.Close())
				db = open(t, fs, pebbledb.Existing)
			}
			var want []Head
			for _, m := range models {
				m.check(t, db)
				if m.head.Replica != 0 {
					want = append(want, m.head)
				}
			}
			if got, err := db.Heads(); err != nil || !slices.Equal(got, want) {
				t.Fatalf("heads %v, %v; want %v", got, err, want)
			}
		}
	})
}

func TestTruncationFreesTheEntries(t *testing.T) {
	db := create(t)
	for i := range base.Index(30) {
		must(t, db.Commit([]Write{write(raft.Write{Entries: entries(2*i+1, 2*i+2, 1)})}))
	}
	for _, step := range []struct {
		through base.Index
		runs    int
	}{{1, 30}, {4, 28}, {3, 28}, {41, 10}, {60, 0}} {
		must(t, db.Commit([]Write{write(raft.Write{Truncate: id(step.through, 1)})}))
		runs := 0
		must(t, db.readGroup(1, func(it *pebble.Iterator, _ Head) error {
			for it.Next() {
				runs++
			}
			return nil
		}))
		if runs != step.runs {
			t.Errorf("after truncating through %d, %d runs are stored, want %d", step.through, runs, step.runs)
		}
	}
}

func TestManyGroupsShareOneSync(t *testing.T) {
	var syncs atomic.Int32
	db := open(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			syncs.Add(1)
		}
		return nil
	})), pebbledb.Create)
	defer db.Close()
	var writes []Write
	for group := range base.GroupID(30) { // Few enough that no new memtable, and so no new WAL, is needed.
		writes = append(writes, Write{Group: group, Replica: 1, Write: raft.Write{Entries: entries(1, 3, 1)}})
	}
	syncs.Store(0)
	must(t, db.Commit(writes))
	if n := syncs.Load(); n != 1 {
		t.Errorf("%d syncs", n)
	}
}

func TestWriteThatBreaksTheLogStopsTheDB(t *testing.T) {
	for want, w := range map[string]Write{
		"entry 10 does not join":     write(raft.Write{Entries: entries(10, 10, 1)}),
		"entry 5 does not join":      write(raft.Write{Entries: entries(5, 6, 1)}),
		"entry 11 follows entry 9":   write(raft.Write{Entries: append(entries(9, 9, 1), entries(11, 11, 1)...)}),
		"cannot truncate up to":      write(raft.Write{Truncate: id(9, 1)}),
		"but it belongs to replica ": {Group: 1, Replica: 1, Write: raft.Write{Hard: raft.HardState{Term: 9}}},
	} {
		db := create(t)
		must(t, db.Commit([]Write{write(raft.Write{Reset: id(5, 1), Entries: entries(6, 8, 1)})}))
		for _, err := range []error{db.Commit([]Write{w}), db.Commit(nil)} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestGapIsDamageAndNotAShorterLog(t *testing.T) {
	for _, missing := range []base.Index{1, 3} {
		db := create(t)
		for _, first := range []base.Index{1, 3, 5} {
			must(t, db.Commit([]Write{write(raft.Write{Entries: entries(first, first+1, 1)})}))
		}
		must(t, db.store.Pebble.Delete(appendRunKey(nil, 1, missing), nil))
		if _, err := db.Stored(1, 0); !errors.Is(err, pebbledb.ErrDamaged) {
			t.Errorf("without entry %d: got %v", missing, err)
		}
	}
}

func TestEntriesBesideCommits(t *testing.T) {
	db := create(t)
	var last atomic.Uint64
	var writer sync.WaitGroup
	defer writer.Wait()
	const end = 2000
	writer.Go(func() {
		defer last.Store(end)
		for i := base.Index(1); i < end; i += 2 {
			if err := db.Commit([]Write{write(raft.Write{Entries: entries(i, i+1, 1), Truncate: id(max(i, 8)-8, 1)})}); err != nil {
				t.Error(err)
				return
			}
			last.Store(uint64(i + 1))
		}
	})
	for through := base.Index(0); through < end; through = base.Index(last.Load()) {
		from := max(through, 8) - 7
		got, err := db.Entries(1, from, through, 1<<20)
		if err != nil || len(got) > 0 && !reflect.DeepEqual(got, entries(from, through, 1)) {
			t.Fatalf("entries %d to %d: got %v, %v", from, through, got, err)
		}
	}
}

func FuzzStoredLog(f *testing.F) {
	head := appendHead(nil, Head{Replica: 1, Base: id(1, 1)})
	run := wire.AppendEntry(wire.AppendEntry(nil, entries(2, 2, 1)[0]), entries(3, 3, 1)[0])
	f.Add(head, uint64(2), run)
	f.Add(head, uint64(3), run)
	f.Add(head, uint64(2), run[:len(run)-1])
	f.Add(head[1:], uint64(2), run)
	f.Fuzz(func(t *testing.T, head []byte, first uint64, run []byte) {
		db := create(t)
		must(t, db.store.Pebble.Set(appendKey(nil, 1, kindHead), head, nil))
		must(t, db.store.Pebble.Set(appendRunKey(nil, 1, base.Index(first)), run, nil))
		stored, err := db.Stored(1, 0)
		if err != nil && !errors.Is(err, pebbledb.ErrDamaged) {
			t.Fatal(err)
		}
		for i, e := range stored.Tail {
			if e.Index != stored.Base.Index+base.Index(i+1) {
				t.Fatalf("entry %d is in place %d after %d", e.Index, i, stored.Base.Index)
			}
		}
	})
}

func BenchmarkCommit(b *testing.B) {
	db, err := Open(pebbledb.Options{FS: vfs.Default, Dir: b.TempDir(), Mode: pebbledb.Create, Node: 1})
	must(b, err)
	defer db.Close()
	const groups, entryBytes, truncateEvery = 16, 4 << 10, 64
	data, writes := make([]byte, entryBytes), make([]Write, groups)
	b.SetBytes(groups * entryBytes)
	b.ReportAllocs()
	for index := base.Index(1); b.Loop(); index++ {
		w := raft.Write{Entries: []raft.Entry{{EntryID: id(index, 1), Kind: raft.EntryCommands, Data: data}}}
		if index%truncateEvery == 0 {
			w.Truncate = id(index-1, 1)
		}
		for i := range writes {
			writes[i] = Write{Group: base.GroupID(i), Replica: 1, Write: w}
		}
		must(b, db.Commit(writes))
	}
}
