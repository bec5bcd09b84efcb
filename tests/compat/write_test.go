package compat

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/lock"
	sharddpb "github.com/shardd/shardd/proto"
)

var write = flag.Bool("write", false, "replace the current set of fixtures with what this build writes")

// Every node in these tests goes by one of these times, whatever the date.
var (
	written = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	// soon is before any reply record has lapsed, even in a test that takes all its patience.
	soon = written.Add(5 * time.Minute)
	// due is when the timers fire. Idempotency keys outlast later.
	due   = written.Add(time.Hour)
	later = written.Add(2 * time.Hour)
)

// The commands that the tests repeat.
var (
	beforeSplits = attempt{client: 1, seq: 1, key: "h", amount: "5"}
	failed       = attempt{client: 1, seq: 2, key: "p", amount: "-1"}
	beforeMerge  = attempt{client: 2, seq: 1, key: "p", amount: "7"}
	onlyInLog    = attempt{client: 3, seq: 1, key: "h", amount: "1000"}
)

func spaces() []*sharddpb.CreateSpaceRequest {
	return []*sharddpb.CreateSpaceRequest{
		{Name: "ordered", Machine: shelf.Name()},
		{Name: "hashed", Machine: shelf.Name(), Hash: 2},
		{Name: "kv", Machine: "kv"},
		{Name: "locks", Machine: "lock"},
		{Name: "diary", Machine: diary.Machine.Name()},
	}
}

// TestWriteFixtures is not parallel, so the tests that are check what it has written.
func TestWriteFixtures(t *testing.T) {
	if !*write {
		t.Skip("the fixtures are written only with -write")
	}
	check(t, os.RemoveAll(string(current)))
	dir, began := t.TempDir(), time.Now()
	// With these settings no shard is checkpointed within ten seconds of a write, unless it is asked to be.
	settings := config(dir)
	settings.NoSleep, settings.ElectionTimeout, settings.HeartbeatInterval = true, 0, 0

	s := start(t, settings, written)
	s.found()
	for _, space := range spaces() {
		s.finish(s.admin().CreateSpace(s.ctx, space))
	}
	s.writeAndReshard()
	s.checkpoint()
	s.kill()
	// Opening the directory also moves what the write-ahead files hold into tables.
	withDisk(t, dir, func(d *disk.Disk, replicas []disk.Replica) { writeImage(t, d, replicas) })

	s = start(t, settings, written.Add(time.Since(began)))
	s.writeBeforeBackup()
	must(s.admin().Backup(s.ctx, current.path("backup"), client.BackupOptions{}))(t)
	s.writeAfterBackup()
	s.kill()
	check(t, os.Remove(filepath.Join(dir, "staging")))
	check(t, os.RemoveAll(filepath.Join(dir, "handlers"))) // A slot names the build, which differs from run to run.
	check(t, os.CopyFS(current.path("data"), os.DirFS(dir)))

	for name, text := range map[string]string{
		"state.txt": replayedState(t, current), "snapshot.txt": sentSnapshot(t, current), "handshake.txt": handshake(t, current), "packed.txt": packed(),
	} {
		check(t, os.WriteFile(current.path(name), []byte(text), 0o644))
	}
}

func (s *server) writeAndReshard() {
	t, ctx, ordered, store := s.t, s.ctx, s.space("ordered"), kv.NewStore(s.space("kv"))
	for _, key := range []string{"a", "a\x00b", "h", "z\xff"} {
		must(fill.Call(ctx, ordered, key, full()))(t)
	}
	s.send(beforeSplits)
	s.send(failed)
	must(add.Call(ctx, ordered, "h", 10, machine.IdempotencyKey("stored")))(t)
	must(arm.Call(ctx, ordered, "p", due))(t)
	must(arm.Call(ctx, ordered, "a", due.AddDate(100, 0, 0)))(t)
	for i, at := range []string{"g", "n", "t"} {
		s.finish(s.admin().Split(ctx, &sharddpb.SplitRequest{Shard: s.shards("ordered")[i].GetId(), At: []byte(at)}))
	}
	s.send(beforeMerge)
	s.finish(s.admin().Merge(ctx, &sharddpb.MergeRequest{Shard: s.shards("ordered")[1].GetId()}))

	for i, key := range []string{"one", "two", "three", "four"} {
		must(add.Call(ctx, s.space("hashed"), key, int64(i+1)))(t)
	}
	must(store.Put(ctx, "plain", []byte("\x00raw\xff")))(t)
	must(store.PutTTL(ctx, "brief", []byte("stored"), time.Hour))(t)
	must(lock.NewLocks(s.space("locks")).TryAcquire(ctx, "stored", time.Hour))(t)
	must(diary.Apply.Call(ctx, s.space("diary"), "day", "in the image"))(t)
}

// writeImage compacts the diary as a node does, but without the megabytes of journal that it waits for.
func writeImage(t *testing.T, d *disk.Disk, replicas []disk.Replica) {
	r, shard := holder(t, replicas, "diary", "day")
	image := d.NewCompaction(statedb.Key{Space: shard.Space.ID, Position: shard.Space.Position("day")}, base.Revision(r.State.GetRevision()))
	check(t, errors.Join((&lines{"in the image"}).Snapshot(image), image.Finish(), image.Install()))
}

func (s *server) writeBeforeBackup() {
	must(add.Call(s.ctx, s.space("ordered"), "h", 100))(s.t)
	must(fill.Call(s.ctx, s.space("hashed"), "full", full()))(s.t)
	must(diary.Apply.Call(s.ctx, s.space("diary"), "day", "in the journal"))(s.t)
}

func (s *server) writeAfterBackup() {
	t, ctx, ordered, store := s.t, s.ctx, s.space("ordered"), kv.NewStore(s.space("kv"))
	s.send(onlyInLog)
	must(add.Call(ctx, ordered, "h", 10000, machine.IdempotencyKey("logged")))(t)
	must(fill.Call(ctx, ordered, "new", full()))(t)
	must(arm.Call(ctx, ordered, "new", due))(t)
	must(dropRow.Call(ctx, ordered, "a", 0))(t)
	must(erase.Call(ctx, ordered, "z\xff", struct{}{}))(t)
	must(add.Call(ctx, s.space("hashed"), "one", 10))(t)
	must(store.PutIf(ctx, "fresh", []byte("logged"), 0))(t)
	must(store.PutTTL(ctx, "briefer", []byte("logged"), time.Hour))(t)
	must(store.Incr(ctx, "number", -3))(t)
	must(lock.NewLocks(s.space("locks")).TryAcquire(ctx, "logged", time.Hour))(t)
	must(diary.Apply.Call(ctx, s.space("diary"), "day", "in the log"))(t)
}
