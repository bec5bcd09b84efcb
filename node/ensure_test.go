package node

import (
	"sync"
	"testing"

	sharddpb "github.com/shardd/shardd/proto"
)

func TestEveryNodeCanEnsureOneSpace(t *testing.T) {
	c := plan(t, 3)
	c.startAll()
	c.init()
	var ensuring sync.WaitGroup
	for i, n := range c.nodes {
		ensuring.Go(func() {
			err := n.Client().Admin().EnsureSpace(c.ctx, &sharddpb.CreateSpaceRequest{Name: "kv", Machine: "kv"})
			if err == nil {
				_, err = c.store(i).Incr(c.ctx, "k", 1)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	ensuring.Wait()
	c.wantValue(c.store(0), "k", "3")
	wantError(t, c.admin().EnsureSpace(c.ctx, &sharddpb.CreateSpaceRequest{Name: "kv", Machine: "lock"}), `exists with machine "kv", not "lock"`)
	wantError(t, c.admin().EnsureSpace(c.ctx, &sharddpb.CreateSpaceRequest{Name: "wide", Replicas: 5}), "5")
}

func TestEnsureSpaceRightAfterADropServesAClientOfTheOldSpace(t *testing.T) {
	c := plan(t, 3)
	c.startAll()
	c.init()
	store := c.store(0)
	for range 3 {
		if err := c.admin().EnsureSpace(c.ctx, &sharddpb.CreateSpaceRequest{Name: "kv"}); err != nil {
			t.Fatal(err)
		}
		must(store.Incr(c.ctx, "k", 1))(t)
		c.wantValue(c.store(1), "k", "1")
		c.finish(c.admin().DropSpace(c.ctx, &sharddpb.DropSpaceRequest{Name: "kv"}))
	}
}
