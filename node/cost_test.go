package node

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestGoroutinesDoNotGrowWithShards(t *testing.T) {
	const shards = 300
	c := running(t, 3)
	before := runtime.NumGoroutine()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "many", Hash: shards})
	store := kv.NewStore(c.nodes[0].Client().Space("many"))
	for i := range 20 {
		must(store.Put(c.ctx, fmt.Sprint(i), nil))(t)
	}
	// The margin is for the client's connections, and is far below one for each of the 900 replicas.
	c.eventually("as many goroutines as for one shard", func() bool { return runtime.NumGoroutine() < before+shards/3 })
}
