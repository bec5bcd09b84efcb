package disk

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/pebbledb"
)

// after returns the files of a node that has made the steps and stopped.
func after(t *testing.T, o Options, steps ...step) map[string]string {
	d, err := play(o, append([]step{nil}, steps...), func(int) {})
	must(t, err)
	must(t, d.Close())
	return files(t, o.FS, "/")
}

// graft returns files with all whose paths start with prefix taken from other.
func graft(files, other map[string]string, prefix string) map[string]string {
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.HasPrefix(path, prefix) })
	for path, data := range other {
		if strings.HasPrefix(path, prefix) {
			files[path] = data
		}
	}
	return files
}

func TestRefusedDirectoryIsNamedAndUntouched(t *testing.T) {
	one, two := together(vfs.NewMem()), apart(vfs.NewMem())
	begin := []step{checkpoints(2, id(1, 1), 0, 0), logs(2, raft.Write{Reset: id(1, 1), Entries: entries(2, 9, 1, 10)})}
	goOn := []step{checkpoints(2, id(8, 1), 1, 1), logs(2, raft.Write{Truncate: id(8, 1)})}
	oldOne, oldTwo := after(t, one, begin...), after(t, two, begin...)
	newOne, newTwo := after(t, one, goOn...), after(t, two, goOn...)
	stranger := apart(vfs.NewMem())
	stranger.Name, stranger.NewID = "n2", 22
	other := after(t, stranger)
	future := graft(newOne, map[string]string{"/a/data/identity": string(appendChecksum([]byte("shardd identity 2\n?\n")))}, "/a/data/identity")

	for name, c := range map[string]struct {
		files       map[string]string
		node        string
		dir, logDir string
		want        error
		says        string
	}{
		"another node's":        {newOne, "n2", "/a/data", "", ErrForeign, `belongs to node "n1", not "n2"`},
		"not shardd's":          {map[string]string{"/home/notes": "x"}, "n1", "/home", "", ErrForeign, `it holds "notes"`},
		"log dir not shardd's":  {map[string]string{"/home/notes": "x"}, "n1", "/new", "/home", ErrForeign, `it holds "notes"`},
		"newer format":          {future, "n1", "/a/data", "", ErrNewerFormat, "version 2, and this build reads version 1"},
		"log dir left out":      {newTwo, "n1", "/a/data", "", ErrForeign, "name that with --log-dir"},
		"log dir added":         {newOne, "n1", "/a/data", "/b/wal", ErrForeign, "start without --log-dir"},
		"log dir mistyped":      {newTwo, "n1", "/a/data", "/b/wall", ErrForeign, "correct --log-dir"},
		"directories swapped":   {newTwo, "n1", "/b/wal", "/a/data", ErrForeign, "give it as --log-dir"},
		"data dir wiped":        {graft(newTwo, nil, "/a/"), "n1", "/a/data", "/b/wal", ErrForeign, "is not a pair"},
		"another's log dir":     {graft(newTwo, other, "/b/"), "n1", "/a/data", "/b/wal", ErrForeign, `log of node "n2"`},
		"another's state DB":    {graft(newOne, other, "/a/data/state"), "n1", "/a/data", "", ErrForeign, "DB of node 22"},
		"log DB deleted":        {graft(newOne, nil, "/a/data/log"), "n1", "/a/data", "", ErrDamaged, "/a/data/log"},
		"old log DB":            {graft(newOne, oldOne, "/a/data/log"), "n1", "/a/data", "", ErrDamaged, "has lost writes"},
		"old state DB":          {graft(newOne, oldOne, "/a/data/state"), "n1", "/a/data", "", ErrDamaged, "has lost writes"},
		"old log dir":           {graft(newTwo, oldTwo, "/b/"), "n1", "/a/data", "/b/wal", ErrDamaged, "has lost writes"},
		"old data dir":          {graft(newTwo, oldTwo, "/a/"), "n1", "/a/data", "/b/wal", ErrDamaged, "has lost writes"},
		"state older than log":  {graft(oldOne, newOne, "/a/data/log"), "n1", "/a/data", "", ErrDamaged, "stands at entry 1, and its log starts after entry 8"},
		"log with no state yet": {after(t, together(vfs.NewMem()), begin[1]), "n1", "/a/data", "", ErrDamaged, "older than the log"},
	} {
		fs := restore(t, c.files)
		_, err := Open(Options{FS: fs, Dir: c.dir, LogDir: c.logDir, Name: c.node, NewID: 33, Small: true})
		if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v", name, err)
		} else if errors.Is(err, ErrDamaged) && !strings.Contains(err.Error(), pebbledb.StartEmpty) {
			t.Errorf("%s: no remedy in %v", name, err)
		}
		if !maps.Equal(withoutLocks(files(t, fs, "/")), withoutLocks(maps.Clone(c.files))) {
			t.Errorf("%s: files changed", name)
		}
	}
}

func TestRealDirectoryHasOneUserByAnyName(t *testing.T) {
	root := t.TempDir()
	o := Options{Dir: filepath.Join(root, "new", "data"), Name: "n1", NewID: self}
	d := mustOpen(t, o)
	link := filepath.Join(root, "link")
	must(t, os.Symlink(o.Dir, link))
	for _, dir := range []string{o.Dir, o.Dir + "/", link} {
		if _, err := Open(Options{Dir: dir, Name: "n1"}); !errors.Is(err, ErrInUse) {
			t.Errorf("%s: got %v", dir, err)
		}
	}
	if free, err := d.Free(); err != nil || free == 0 {
		t.Errorf("%d bytes free, %v", free, err)
	}
	must(t, d.Close())
	o.LogDir = link
	must(t, mustOpen(t, o).Close())

	file := filepath.Join(o.Dir, identityFile)
	for _, dir := range []string{file, filepath.Join(file, "below")} {
		if _, err := Open(Options{Dir: dir, Name: "n1"}); err == nil || !strings.Contains(err.Error(), "as a directory") {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}

func TestDirectoriesMayNestAndBeMountPoints(t *testing.T) {
	for _, dirs := range [][2]string{{"n1", ""}, {"/d", "/d/"}, {"/d", "/d/log"}, {"/d", "/d/fast/wal"}, {"/d/data", "/d"}} {
		o := Options{FS: restore(t, map[string]string{"/d/lost+found/x": ""}), Dir: dirs[0], LogDir: dirs[1], Name: "n1", NewID: self, Small: true}
		for range 2 {
			must(t, mustOpen(t, o).Close())
		}
	}
	for _, dirs := range [][2]string{{"", ""}, {"/d", "/d/staging"}, {"/d", "/d/state/wal"}, {"/d/log", "/d"}} {
		if _, err := Open(Options{FS: vfs.NewMem(), Dir: dirs[0], LogDir: dirs[1], Name: "n1", NewID: self}); err == nil {
			t.Errorf("%q were accepted", dirs)
		}
	}
}

func TestIdentityAndAddressesOutliveARestart(t *testing.T) {
	o, cluster, known := together(vfs.NewMem()), base.ClusterID{1, 2}, addresses{base.MaxNodeID: "[::1]:7401"}
	d := mustOpen(t, o)
	if got, want := d.Identity(), (Identity{Node: self, Name: "n1", Boot: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	must(t, errors.Join(d.Bind(cluster, true), d.SaveAddresses(known), d.Close()))

	o.NewID++
	d = mustOpen(t, o)
	defer d.Close()
	must(t, d.Bind(cluster, false))
	if err := d.Bind(base.ClusterID{3}, false); !errors.Is(err, ErrForeign) || !strings.Contains(err.Error(), cluster.String()) {
		t.Errorf("binding to another cluster: %v", err)
	}
	if got, want := d.Identity(), (Identity{Node: self, Name: "n1", Cluster: cluster, Founder: true, Boot: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := d.Addresses(); !maps.Equal(got, known) {
		t.Errorf("addresses %v", got)
	}
}

func TestIdleNodeSyncsNoWatermark(t *testing.T) {
	var count atomic.Int32
	d := mustOpen(t, together(newWatchedFS(func(op errorfs.Op) error {
		if syncs(op) && strings.HasSuffix(op.Path, watermarkFile) {
			count.Add(1)
		}
		return nil
	})))
	defer d.Close()
	for i, step := range []step{logs(2, raft.Write{Hard: raft.HardState{Term: 1}}), checkpoints(2, id(1, 1), 0, 0)} {
		must(t, errors.Join(d.SyncWatermark(), step(d), d.SyncWatermark(), d.SyncWatermark()))
		if got := int(count.Load()); got != i+1 {
			t.Errorf("%d syncs after %d commits", got, i+1)
		}
	}
}

func TestLoadBringsTheLogIntoLineWithTheState(t *testing.T) {
	voted := raft.HardState{Term: 5, Vote: 1}
	votes := logs(2, raft.Write{Hard: voted})
	begins := []step{checkpoints(2, id(1, 1), 0, 0), votes, logs(2, raft.Write{Reset: id(1, 1), Entries: entries(2, 4, 2, 1)})}
	then := func(s step) []step { return append(begins[:len(begins):len(begins)], s) }
	outline := raft.EntryInfo{Term: 2, Size: entries(1, 1, 2, 1)[0].Size()}
	for name, c := range map[string]struct {
		steps []step
		want  *raft.Stored
	}{
		"only a vote":              {[]step{votes}, &raft.Stored{Hard: voted}},
		"state and no log":         {begins[:1], &raft.Stored{Hard: raft.HardState{Term: 1}, Base: id(1, 1)}},
		"a vote before its split":  {[]step{votes, begins[0]}, &raft.Stored{Hard: voted, Base: id(1, 1)}},
		"state inside the log":     {then(checkpoints(2, id(3, 2), 0, 0)), &raft.Stored{Hard: voted, Base: id(1, 1), Applied: []raft.EntryInfo{outline, outline}, Tail: entries(4, 4, 2, 1)}},
		"snapshot past the log":    {then(checkpoints(2, id(9, 2), 0, 0)), &raft.Stored{Hard: voted, Base: id(9, 2)}},
		"snapshot of another term": {then(checkpoints(2, id(3, 4), 0, 0)), &raft.Stored{Hard: voted, Base: id(3, 4)}},
		"log below a tombstone":    {then(buries(2, replica+1)), nil},
		"vote above a tombstone":   {[]step{buries(2, replica), votes}, &raft.Stored{Hard: voted}},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := play(together(vfs.NewMem()), append([]step{nil}, c.steps...), func(int) {})
			must(t, err)
			defer d.Close()
			contents, err := d.Load()
			must(t, err)
			if c.want == nil {
				if heads, err := d.Log.Heads(); err != nil || len(heads)+len(contents.Replicas) > 0 || contents.Tombstones[2] != replica+1 {
					t.Errorf("loaded %+v, and the log holds %v, %v", contents, heads, err)
				}
				return
			}
			r := contents.Replicas[0]
			stored, err := d.Log.Stored(2, r.applied().Index)
			if err != nil || r.ID != replica || !reflect.DeepEqual(r.Log, *c.want) || !reflect.DeepEqual(stored, *c.want) {
				t.Errorf("replica %d loaded %+v and stores %+v, %v; want %+v", r.ID, r.Log, stored, err, *c.want)
			}
		})
	}
}

// fuzzFile tries each input as it is, and also with a good checksum, so that the parser is reached.
func fuzzFile[Body comparable](f *testing.F, decode func(string, []byte) (Body, error), encode func(Body) []byte, seeds ...Body) {
	for _, body := range seeds {
		sealed := bytes.TrimRight(encode(body), "\x00")
		f.Add(encode(body))
		f.Add(sealed[:len(sealed)-checksumLineBytes])
		f.Add(sealed[:len(sealed)/2])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, file := range [][]byte{input, appendChecksum(bytes.Clone(input))} {
			body, err := decode("file", file)
			if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) {
				continue
			}
			must(t, err)
			if again, err := decode("file", encode(body)); err != nil || again != body {
				t.Fatalf("%+v came back as %+v, %v", body, again, err)
			}
		}
	})
}

func FuzzIdentity(f *testing.F) {
	fuzzFile(f, decodeLabel, func(l label) []byte { return seal(identityFile, l) },
		label{Node: self, Name: "n\n1", Holds: holdsBoth, Cluster: clusterText{1}, Founder: true, Boot: 3},
		label{Node: base.MaxNodeID, Holds: holdsLog}, label{})
}

func FuzzWatermark(f *testing.F) {
	f.Add(append(mark{Log: 9, State: 1}.encode(), mark{Log: 10, State: 2}.encode()...))
	fuzzFile(f, decodeWatermark, mark.encode, mark{}, mark{Log: 1<<64 - 1, State: 7})
}

func TestWatermarkTakesTheHighestWholeSlot(t *testing.T) {
	older, newer := mark{Log: 9, State: 1}, mark{Log: 10, State: 2}
	torn := newer.encode()
	torn[25] ^= 1
	for i, c := range []struct {
		first, second []byte
		want          mark
	}{{older.encode(), newer.encode(), newer}, {newer.encode(), older.encode(), newer}, {torn, older.encode(), older}, {older.encode(), nil, older}} {
		if got, err := decodeWatermark("file", append(c.first, c.second...)); err != nil || got != c.want {
			t.Errorf("case %d: got %v, %v", i, got, err)
		}
	}
}

// BenchmarkSmallRestart is what each crash costs the simulator.
func BenchmarkSmallRestart(b *testing.B) {
	fs := vfs.NewCrashableMem()
	d := mustOpen(b, together(fs))
	for group := base.GroupID(2); group < 6; group++ {
		must(b, checkpoints(group, id(1, 1), 10, 10)(d))
		must(b, logs(group, raft.Write{Reset: id(1, 1), Entries: entries(2, 20, 1, 50)})(d))
	}
	must(b, d.Close())
	b.ReportAllocs()
	for b.Loop() {
		d := mustOpen(b, together(fs.CrashClone(vfs.CrashCloneCfg{})))
		_, err := d.Load()
		must(b, errors.Join(err, d.Close()))
	}
}
