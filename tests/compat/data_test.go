package compat

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

func TestDataDirectoryHasEveryValueAndAnswersRetries(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		s := start(t, config(set.copy(t, "data")), soon)
		s.wantContents(atCrash())

		// Each of these would return something else if it ran again.
		for a, want := range map[attempt]string{beforeSplits: "5", failed: errNegative.Error(), beforeMerge: "7", onlyInLog: "1115"} {
			if got := s.send(a); got != want {
				t.Errorf("the retry of %+v returned %q, want %q", a, got, want)
			}
		}
		s.wantRemembered("stored", 10, 15)
		s.wantRemembered("logged", 10000, 11115)
		s.wantContents(atCrash())

		next := beforeSplits
		if next.seq = 3; s.send(next) != "11120" {
			t.Error("the same client's next command did not run")
		}
	})
}

func TestDataDirectoryFiresItsTimers(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		start(t, config(set.copy(t, "data")), later).awaitContents(atCrash().afterTimers("p", "new"))
	})
}

func TestDataDirectoryHasALogThatWasNotCheckpointed(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		withDisk(t, set.copy(t, "data"), func(d *disk.Disk, replicas []disk.Replica) {
			for _, at := range [][2]string{{"ordered", "a"}, {"ordered", "h"}, {"ordered", "z"}, {"hashed", "one"}, {"kv", ""}, {"locks", ""}, {"diary", ""}} {
				if r, _ := holder(t, replicas, at[0], at[1]); len(r.Log.Tail) == 0 {
					t.Errorf("the state of %q has applied all of its log", at)
				}
			}
			_, shard := holder(t, replicas, "ordered", "h")
			if stored, _, err := d.State.Field(statedb.Key{Space: shard.Space.ID, Position: "h"}, "count"); err != nil || string(stored) != "115" {
				t.Errorf("the state has the count %q, %v; want the one from before the log's last commands", stored, err)
			}
		})
	})
}

func TestDataDirectoryHasBeenSplitAndMerged(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) {
		withDisk(t, set.copy(t, "data"), func(d *disk.Disk, replicas []disk.Replica) {
			r, _ := holder(t, replicas, "ordered", "h")
			var kinds []string
			for _, entry := range must(d.Log.Entries(r.Group, r.Log.Base.Index+1, math.MaxInt64, math.MaxInt))(t) {
				kinds = append(kinds, wire.Describe(entry, nil).GetKind())
			}
			if !slices.Contains(kinds, "split") || !slices.Contains(kinds, "merge") || slices.Contains(kinds, "unknown") {
				t.Errorf("the middle shard's log holds %q", kinds)
			}
			if tombstones := must(d.State.Tombstones())(t); len(tombstones) != 1 {
				t.Errorf("the tombstones are %v, want that of the shard that was merged away", tombstones)
			}
		})
	})
}

// A build that stored other bytes for the same log, or came to another digest, could not share a shard
// with the one that wrote the set. That holds the keys, the hashes and the codecs still.
func TestLogComesToTheSameBytes(t *testing.T) {
	eachSet(t, func(t *testing.T, set set) { set.wantText(t, "state.txt", replayedState(t, set)) })
}

// replayedState lists what the users' shards store once they have applied their logs.
func replayedState(t *testing.T, set set) string {
	dir := set.copy(t, "data")
	s := start(t, config(dir), soon)
	s.checkpoint()
	s.kill()

	var text strings.Builder
	withDisk(t, dir, func(_ *disk.Disk, replicas []disk.Replica) {
		for _, r := range replicas[1:] {
			fmt.Fprintf(&text, "shard %d revision %d digest %016x\n", r.Group, r.State.GetRevision(), r.State.GetDigest())
		}
	})
	withDB(t, dir, "state", func(db *pebbledb.DB) {
		// The controller has recorded the node's new port, and the shards' states their new terms.
		controller := []byte{0, 0, 0, 0, 0, 0, 0, byte(base.ControllerGroup)}
		check(t, db.Read(db.Pebble, []byte{1}, nil, func(it *pebble.Iterator) error {
			for it.First(); it.Valid(); it.Next() {
				if key := it.Key(); key[0] != 's' && !bytes.HasPrefix(key[1:], controller) {
					fmt.Fprintf(&text, "%+q %+q\n", key, it.Value())
				}
			}
			return nil
		}))
	})
	return text.String()
}

// withDB opens one of a data directory's DBs, to read or change its keys as they are stored.
func withDB(t *testing.T, dir, name string, use func(*pebbledb.DB)) {
	options := pebbledb.Options{FS: vfs.Default, Dir: filepath.Join(dir, name), Small: true}
	withDisk(t, dir, func(d *disk.Disk, _ []disk.Replica) { options.Node = d.Identity().Node })
	db := must(pebbledb.Open(options, pebbledb.Format{Name: name, Version: math.MaxUint32}, new(pebble.Options)))(t)
	defer func() { check(t, db.Close()) }()
	use(db)
}
