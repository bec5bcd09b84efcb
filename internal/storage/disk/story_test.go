package disk

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
	"github.com/shardd/shardd/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	self    base.NodeID    = 11
	replica base.ReplicaID = 2
	space   base.SpaceID   = 2
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func together(fs vfs.FS) Options {
	return Options{FS: fs, Dir: "/a/data", Name: "n1", NewID: self, Small: true}
}

func apart(fs vfs.FS) Options {
	o := together(fs)
	o.LogDir = "/b/wal"
	return o
}

func mustOpen(t testing.TB, o Options) *Disk {
	t.Helper()
	d, err := Open(o)
	must(t, err)
	return d
}

func id(index base.Index, term base.Term) raft.EntryID { return raft.EntryID{Index: index, Term: term} }

func entries(from, through base.Index, term base.Term, size int) (all []raft.Entry) {
	for i := from; i <= through; i++ {
		all = append(all, raft.Entry{EntryID: id(i, term), Kind: raft.EntryCommands, Data: bytes.Repeat([]byte{byte(i)}, size)})
	}
	return all
}

// spanOf gives each group the positions that start with its number.
func spanOf(group base.GroupID) base.Span {
	return base.Span{Start: base.Position(fmt.Sprint(group)), End: base.Position(fmt.Sprint(group + 1))}
}

func stateAt(group base.GroupID, applied raft.EntryID) *pb.ShardState {
	config := base.Config{Voters: []base.Member{{Node: 99, Replica: 1}, {Node: self, Replica: replica}}, NextReplica: 3}
	shard := base.Descriptor{Group: group, Space: base.Space{ID: space}, Span: spanOf(group), Config: config}
	return &pb.ShardState{Shard: wire.DescriptorProto(shard), AppliedIndex: uint64(applied.Index), AppliedTerm: uint64(applied.Term)}
}

// A step makes at most one durable change.
type step func(*Disk) error

func logs(group base.GroupID, w raft.Write) step {
	return func(d *Disk) error { return d.Log.Commit([]logdb.Write{{Group: group, Replica: replica, Write: w}}) }
}

func checkpoints(group base.GroupID, applied raft.EntryID, keys, size int) step {
	return func(d *Disk) error {
		b := d.NewStateBatch(0)
		b.PutState(stateAt(group, applied))
		for i := range keys {
			k := statedb.Key{Space: space, Position: base.Position(fmt.Sprint(group, "/", i, "/", applied.Index))}
			b.PutKey(k, base.Revision(applied.Index))
			b.PutField(k, "f", bytes.Repeat([]byte{byte(i)}, size))
		}
		b.PutRecord(group, base.ClientID{byte(applied.Index)}, []byte("reply"))
		return b.Commit()
	}
}

func buries(group base.GroupID, next base.ReplicaID) step {
	return func(d *Disk) error {
		b := d.State.NewBatch()
		b.DeleteSpan(space, spanOf(group))
		b.DeleteShard(group)
		b.PutTombstone(group, next)
		return b.Commit()
	}
}

func installs(t *testing.T, group base.GroupID, applied raft.EntryID, keys int) step {
	leader := mustOpen(t, together(vfs.NewMem()))
	must(t, checkpoints(group, applied, keys, 1000)(leader))
	source, err := snapshot.Open(leader.State, group, 4096)
	must(t, err)
	var chunks [][]byte
	for chunk, err := source.Next(); !errors.Is(err, io.EOF); chunk, err = source.Next() {
		must(t, err)
		chunks = append(chunks, chunk)
	}
	must(t, errors.Join(source.Close(), leader.Close()))
	return func(d *Disk) error {
		stage, err := d.NewStage(stateAt(group, applied))
		if err != nil {
			return err
		}
		for _, chunk := range chunks {
			if err := stage.Add(chunk); err != nil {
				return errors.Join(err, stage.Discard())
			}
		}
		if err := stage.Finish(); err != nil {
			return errors.Join(err, stage.Discard())
		}
		return stage.Install(base.Span{Start: spanOf(group).Start})
	}
}

// story is a node's life, in the order in which a host writes. It is long enough for flushes,
// compactions and a reused WAL. A nil step starts the node, after stopping it if it runs.
func story(t *testing.T) []step {
	return []step{
		nil,
		func(d *Disk) error { return d.Bind(base.ClusterID{7}, true) },
		func(d *Disk) error { return d.SaveAddresses(addresses{99: "host:1"}) },
		checkpoints(2, id(1, 1), 0, 0),
		logs(2, raft.Write{Hard: raft.HardState{Term: 2, Vote: 1}, Reset: id(1, 1), Entries: entries(2, 6, 2, 5<<10)}),
		(*Disk).SyncWatermark,
		logs(2, raft.Write{Hard: raft.HardState{Term: 3}, Entries: entries(5, 9, 3, 5<<10)}),
		checkpoints(2, id(7, 3), 20, 1000),
		logs(2, raft.Write{Entries: entries(10, 14, 3, 7<<10), Truncate: id(6, 3)}),
		checkpoints(3, id(1, 1), 3, 10),
		logs(3, raft.Write{Hard: raft.HardState{Term: 1}, Reset: id(1, 1), Entries: entries(2, 3, 1, 10)}),
		(*Disk).SyncWatermark,
		nil,
		logs(4, raft.Write{Hard: raft.HardState{Term: 5, Vote: 1}}),
		installs(t, 4, id(20, 4), 1),
		logs(4, raft.Write{Reset: id(20, 4), Entries: entries(21, 22, 5, 10)}),
		installs(t, 4, id(40, 5), 25),
		logs(4, raft.Write{Reset: id(40, 5)}),
		buries(3, replica+1),
		func(d *Disk) error { return d.Log.Commit([]logdb.Write{{Group: 3, Delete: true}}) },
		logs(2, raft.Write{Hard: raft.HardState{Term: 4, Vote: 2}, Entries: entries(15, 15, 4, 10)}),
	}
}

// play runs steps until one fails, and returns the node, if it is running.
func play(o Options, steps []step, before func(step int)) (d *Disk, err error) {
	for i, step := range steps {
		before(i)
		switch {
		case step != nil:
			err = step(d)
		case d != nil:
			if d, err = nil, d.Close(); err != nil {
				break
			}
			fallthrough
		default:
			d, err = Open(o)
		}
		if err != nil {
			break
		}
	}
	return d, err
}

// describe loads and reads everything that a node has promised to keep.
func describe(d *Disk) (string, error) {
	var out strings.Builder
	contents, err := d.Load()
	if err != nil {
		return "", err
	}
	fmt.Fprintln(&out, d.Identity().Cluster, d.Identity().Founder, contents.Tombstones)
	for _, r := range contents.Replicas {
		records, err := d.State.Records(r.Group)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&out, r.Group, r.ID, r.applied(), len(records), r.Log.Hard, r.Log.Base, r.Log.Applied)
		for _, e := range r.Log.Tail {
			fmt.Fprint(&out, e.EntryID, crc32.ChecksumIEEE(e.Data), " ")
		}
	}
	keys, err := d.State.Keys(space, base.Span{})
	if err != nil {
		return "", err
	}
	for err == nil && keys.Next() {
		var value []byte
		value, _, err = d.State.Field(statedb.Key{Space: space, Position: keys.Position()}, "f")
		fmt.Fprint(&out, keys.Position(), "=", crc32.ChecksumIEEE(value), " ")
	}
	return out.String(), errors.Join(err, keys.Close())
}

// outcomes describes a node that has never crashed, after each step.
func outcomes(t *testing.T, steps []step) []string {
	all := make([]string, len(steps))
	for i := range steps {
		d, err := play(together(vfs.NewMem()), steps[:i+1], func(int) {})
		must(t, err)
		all[i], err = describe(d)
		must(t, errors.Join(err, d.Close()))
	}
	return all
}

// files returns the contents of every file under dir, by path.
func files(t *testing.T, fs vfs.FS, dir string) map[string]string {
	all := map[string]string{}
	names, err := fs.List(dir)
	must(t, err)
	for _, name := range names {
		path := fs.PathJoin(dir, name)
		info, err := fs.Stat(path)
		must(t, err)
		if info.IsDir() {
			for path, data := range files(t, fs, path) {
				all[path] = data
			}
			continue
		}
		data, err := directory{fs, dir}.read(name)
		must(t, err)
		all[path] = string(data)
	}
	return all
}

// restore returns a file system with these files.
func restore(t *testing.T, files map[string]string) vfs.FS {
	fs := vfs.NewMem()
	for path, data := range files {
		must(t, fs.MkdirAll(fs.PathDir(path), dirMode))
		must(t, directory{fs, fs.PathDir(path)}.replace(fs.PathBase(path), []byte(data)))
	}
	return fs
}
