package apply

import (
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// A scan that waits remembers the revision at which it began. The locks that a merge then brings were taken at another
// shard's revisions, which may be higher although they committed earlier.
func TestAScanThatAMergeOvertakesMissesNoCommit(t *testing.T) {
	left := newRig(t, false)
	right := *left
	right.Shard, right.client[1] = left.split(left.entry(raft.EntryStructural), &pb.Split{Epoch: 1, At: []byte("m"), Right: 3}), 1
	left.write(left.Checkpoint(), right.Checkpoint())
	for range 10 {
		right.do("x", note("."))
	}
	acknowledged := right.attempt(1)
	acknowledged.call("x", note("1"))
	acknowledged.call("y", note("1"))
	acknowledged.tell(wire.OpCommit, done)
	right.write(right.Checkpoint())
	obstacle := left.attempt(2)
	obstacle.call("a", note("1"))

	began := left.meta.Revision
	scan := func(from string) (keys []string, next string, locked bool) {
		page, locked, err := left.ScanCommitted(left.db, &sharddpb.Scan{From: []byte(from)}, 0, began)
		must(t, err)
		for _, key := range page.GetKeys() {
			keys = append(keys, string(key))
		}
		return keys, string(page.GetNext()), locked
	}
	if _, _, locked := scan("a"); !locked {
		t.Fatal("the scan does not wait for its first key")
	}
	left.absorb(right.Shard)
	obstacle.tell(wire.OpCommit, done)
	if keys, next, _ := scan("a"); !slices.Equal(keys, []string{"a", "x"}) || next != "y" {
		t.Fatalf("the page has %q and goes on at %q, want it to end before the key that the commit makes", keys, next)
	}
	left.runErrands()
	if keys, _, _ := scan("y"); !slices.Equal(keys, []string{"y"}) {
		t.Errorf("the next page has %q", keys)
	}
}
