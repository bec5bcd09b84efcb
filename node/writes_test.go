package node_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

// BenchmarkWrites measures all that a write costs, from a client over loopback to a synced log, on a node with no
// followers. That is the least work that a write can take, so a change on its path shows here at its largest.
func BenchmarkWrites(b *testing.B) {
	const callers = 1024
	ctx := b.Context()
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	n, err := node.Start(ctx, node.Config{Name: "n1", Data: b.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer n.Close()
	_, err = n.Client().Admin().Init(ctx, client.InitOptions{Nodes: 1})
	check(err)
	check(n.Client().Admin().EnsureSpace(ctx, &sharddpb.CreateSpaceRequest{Name: "writes", Machine: "kv"}))
	c, err := client.Dial(ctx, client.Config{Endpoints: []string{n.Address()}})
	check(err)
	defer c.Close()
	store, value := kv.NewStore(c.Space("writes")), make([]byte, 128)
	_, err = store.Put(ctx, "first", value)
	check(err)

	b.ReportAllocs()
	b.ResetTimer()
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			key := fmt.Sprint("key-", i)
			for done := i; done < b.N; done += callers {
				if _, err := store.Put(ctx, key, value); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	b.StopTimer()
}
