package node

import (
	"context"
	"os"
	"testing"
)

func TestNodeWhoseDirectoryIsDeletedAcknowledgesNothingMoreAndStops(t *testing.T) {
	for _, load := range []string{"idle", "written to"} {
		t.Run(load, func(t *testing.T) {
			c := running(t, 1)
			n, store := c.nodes[0], c.store(0)
			must(store.Put(c.ctx, "k", []byte("kept")))(t)
			// Deleting in one step keeps the node from making a file in between.
			if err := os.Rename(c.configs[0].Data, c.configs[0].Data+".gone"); err != nil {
				t.Fatal(err)
			}
			_ = os.RemoveAll(c.configs[0].Data + ".gone")
			if load != "idle" {
				if _, err := store.Put(c.ctx, "k", []byte("lost")); err == nil {
					t.Fatal("a write into a deleted directory was acknowledged")
				}
			}
			wantError(t, c.awaitStop(0), c.configs[0].Data, "deleted, moved or replaced")
			wantError(t, n.Close(), "deleted, moved or replaced")
		})
	}
}

// awaitStop returns the fault with which a node stops by itself.
func (c *cluster) awaitStop(i int) error {
	c.t.Helper()
	n := c.nodes[i]
	select {
	case <-n.Done():
	case <-c.ctx.Done():
		c.t.Fatalf("n%d did not stop: %v", i+1, context.Cause(c.ctx))
	}
	c.nodes[i] = nil
	return n.Err()
}
