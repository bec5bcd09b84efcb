package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

// TestWriteFixturesOfChanges is not parallel, and must come after TestWriteFixtures, which empties the set.
func TestWriteFixturesOfChanges(t *testing.T) {
	if !*write {
		t.Skip("the fixtures are written only with -write")
	}
	changes, dir := current.changes(), t.TempDir()
	check(t, os.RemoveAll(string(changes)))
	// With these settings the last writes are only in the log.
	settings := config(dir)
	settings.NoSleep, settings.ElectionTimeout, settings.HeartbeatInterval = true, 0, 0
	s := start(t, settings, written)
	s.found()
	s.finish(s.admin().CreateSpace(s.ctx, &sharddpb.CreateSpaceRequest{
		Name: "kept", SplitAt: [][]byte{[]byte("m")}, KeepChangesMs: uint64(base.MaxKeepChanges.Milliseconds()),
	}))
	store := kv.NewStore(s.space("kept"))
	put := func(value string) {
		for _, key := range []string{"a\x00", "z", "z"} {
			must(store.Put(s.ctx, key, []byte(value)))(t)
		}
	}
	put("before the cursor")
	_, cursor := s.readChanges(machine.FromNow)
	put("before the merge")
	s.finish(s.admin().Merge(s.ctx, &sharddpb.MergeRequest{Shard: s.shards("kept")[0].GetId()}))
	put("in the log")
	check(t, store.Delete(s.ctx, "z"))
	text := s.describeChanges(cursor)
	s.kill()
	// Opening the directory moves what the write-ahead files hold into tables.
	withDisk(t, dir, func(*disk.Disk, []disk.Replica) {})
	check(t, os.RemoveAll(filepath.Join(dir, "staging")))
	check(t, os.RemoveAll(filepath.Join(dir, "handlers")))
	check(t, os.CopyFS(changes.path("data"), os.DirFS(dir)))
	check(t, os.WriteFile(changes.path("cursor.txt"), []byte(cursor+"\n"), 0o644))
	check(t, os.WriteFile(changes.path("changes.txt"), []byte(text), 0o644))
}
