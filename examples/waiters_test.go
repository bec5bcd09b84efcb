package examples

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/queue"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/lock"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

// serve starts a cluster of one node, and returns a space of m.
func serve(b *testing.B, m *machine.Machine) machine.Caller {
	n, err := node.Start(b.Context(), node.Config{
		Name: "n1", Data: b.TempDir(), Listen: "127.0.0.1:0", Machines: []*machine.Machine{m}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = n.Close() })
	admin := n.Client().Admin()
	if _, err := admin.Init(b.Context(), client.InitOptions{Nodes: 1}); err != nil {
		b.Fatal(err)
	}
	if err := admin.EnsureSpace(b.Context(), &sharddpb.CreateSpaceRequest{Name: "waiters", Machine: m.Name()}); err != nil {
		b.Fatal(err)
	}
	return n.Client().Space("waiters")
}

// crowd has n goroutines each do something again and again, until the benchmark ends.
func crowd(b *testing.B, n int, do func(context.Context) error) {
	ctx := b.Context()
	var started, running sync.WaitGroup
	started.Add(n)
	for range n {
		running.Go(func() {
			started.Done()
			var err error
			for err == nil {
				err = do(ctx)
			}
			if ctx.Err() == nil {
				b.Error(err)
			}
		})
	}
	started.Wait()
	b.Cleanup(running.Wait)
}

// repeat measures step, once the crowd has had some steps in which to begin waiting.
func repeat(b *testing.B, step func()) {
	for range 10 {
		step()
	}
	b.ReportAllocs()
	for b.Loop() {
		step()
	}
}

// An operation is one job, which is pushed, popped and acknowledged.
func BenchmarkJobAmongConsumers(b *testing.B) {
	for _, consumers := range []int{10, 10_000} {
		b.Run(fmt.Sprint(consumers), func(b *testing.B) {
			queues, done := serve(b, queue.Machine), make(chan error, 1)
			crowd(b, consumers, func(ctx context.Context) error {
				job, err := queue.Pop.Call(ctx, queues, "q", time.Hour)
				if err == nil {
					_, err = queue.Ack.Call(ctx, queues, "q", job.Receipt)
					done <- err
				}
				return err
			})
			repeat(b, func() {
				if _, err := queue.Push.Call(b.Context(), queues, "q", "job"); err != nil {
					b.Fatal(err)
				}
				if err := <-done; err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}

// An operation is one change of hands.
func BenchmarkLockAmongContenders(b *testing.B) {
	for _, contenders := range []int{10, 1000} {
		b.Run(fmt.Sprint(contenders), func(b *testing.B) {
			locks, turns := lock.NewLocks(serve(b, lock.Machine)), make(chan struct{})
			crowd(b, contenders, func(ctx context.Context) error {
				token, err := locks.Acquire(ctx, "l", time.Hour)
				if err != nil {
					return err
				}
				select {
				case turns <- struct{}{}:
				case <-ctx.Done():
				}
				return locks.Release(ctx, "l", token)
			})
			repeat(b, func() { <-turns })
		})
	}
}
