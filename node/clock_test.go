package node

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/machine/kv"
)

// shardsAhead counts the shards of a space that the status says are ahead of the clock.
func (c *cluster) shardsAhead(space string) int {
	notes := must(c.admin().Status(c.ctx))(c.t).GetNotes()
	return len(slices.DeleteFunc(notes, func(note string) bool {
		return !strings.Contains(note, "ahead of its leader's clock") || !strings.Contains(note, space)
	}))
}

func TestOneStartWithTheClockAYearAheadStopsNoTTLAndReachesNoRestore(t *testing.T) {
	t.Parallel()
	c := running(t, 1)
	c.stop(0)
	c.nodes[0] = must(Start(inject.WithClockOffset(c.ctx, 365*24*time.Hour), c.configs[0]))(t)
	must(c.store(0).PutTTL(c.ctx, "long", []byte("v"), time.Hour))(t)
	c.stop(0)
	c.start(0)

	expires := func(store *kv.Store) {
		must(store.PutTTL(c.ctx, "short", []byte("v"), 50*time.Millisecond))(t)
		c.eventually("the key to expire", func() bool {
			_, err := store.Get(c.ctx, "short")
			return errors.Is(err, kv.ErrNotFound)
		})
		c.wantValue(store, "long", "v")
	}
	expires(c.store(0))
	c.eventually("the status to name the shard", func() bool { return c.shardsAhead(`"kv"`) == 1 })

	dir := filepath.Join(t.TempDir(), "backup")
	must(c.admin().Backup(c.ctx, dir, client.BackupOptions{}))(t)
	must(c.admin().Restore(c.ctx, dir, client.RestoreOptions{Space: "kv", As: "copy"}))(t)
	expires(kv.NewStore(c.nodes[0].Client().Space("copy")))
	if c.shardsAhead(`"copy"`) != 0 {
		t.Error("the restored shard is ahead too")
	}
}
