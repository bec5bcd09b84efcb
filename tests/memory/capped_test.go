//go:build memory

package memory

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
)

// hardCap is the limit past which the kernel kills a node. Each node finds it out, and takes its default share.
const hardCap = 1 << 30

var percent = flag.Int("percent", 100, "run each load at this share of its full size")

func TestUnderAHardCap(t *testing.T) {
	loads := []struct {
		name string
		size int
		run  func(r *rig, size int)
	}{
		{"effects", 10_000, func(r *rig, commands int) {
			r.storeAtOnce(commands, effectBytes)
			r.restart()
		}},
		{"largest-values", 300, func(r *rig, commands int) { r.storeAtOnce(commands, base.MaxValueBytes) }},
		{"closing", 30_000, func(r *rig, clients int) {
			r.createSpace("fat")
			r.fetchAndClose(clients)
			r.restart()
		}},
		{"vanishing", 30_000, vanishing(resultBytes)},
		{"vanishing-small", 3_000_000, vanishing(8)},
		{"rows", 100_000, (*rig).passRows},
		{"waiters", 100_000, (*rig).waitOnOneKey},
		{"scans", 1_000_000, writeAndScan(0)},
		{"timers", 3_000_000, writeAndScan(time.Hour)},
		{"uploads", 500, (*rig).uploadAtOnce},
	}
	for _, load := range loads {
		t.Run(load.name, func(t *testing.T) {
			r := newRig(t, capNodes(t, hardCap))
			load.run(r, load.size**percent/100)
			r.wantPeaksWithin(memory.Default(hardCap, 0))
		})
	}
}

// A command may write all that the protocol allows only on a node that has the memory for it.
func TestLargestWritesUnderAHardCap(t *testing.T) {
	const limit = 4 * hardCap
	r := newRig(t, capNodes(t, limit))
	r.storeAtOnce(max(1, 100**percent/100), base.MaxWriteBytes-base.MaxKeyBytes)
	r.wantPeaksWithin(memory.Default(limit, 0))
}

func vanishing(size int) func(*rig, int) {
	return func(r *rig, clients int) {
		r.createSpace("fat")
		r.fetchAndVanish(clients, size)
		r.restart()
	}
}

// passRows fills one key's table, and then empties it from its head.
func (r *rig) passRows(count int) {
	space := r.createSpace("fat")
	r.each(count, 1024, func(ctx context.Context, i int) error {
		_, err := push.Call(ctx, space, "queue", i)
		return err
	})
	r.each(count, 1024, func(ctx context.Context, _ int) error {
		_, err := pop.Call(ctx, space, "queue", struct{}{})
		return err
	})
}

// waitOnOneKey has that many consumers wait on an empty table. A few of them get a row, one at a time.
func (r *rig) waitOnOneKey(waiters int) {
	const jobs = 10
	space := r.createSpace("fat")
	waiting, stop := context.WithCancel(r.ctx)
	var consumers sync.WaitGroup
	defer consumers.Wait()
	defer stop()
	served := make(chan error, waiters)
	for range waiters {
		consumers.Go(func() {
			_, err := pop.Call(waiting, space, "queue", struct{}{})
			served <- err
		})
	}
	for i := range jobs {
		// Nothing tells a caller that it waits, so they are given time to.
		time.Sleep(2 * time.Second)
		_, err := push.Call(r.ctx, space, "queue", i)
		r.must(errors.Join(err, <-served))
	}
}

// writeAndScan writes that many keys, with a time to live unless ttl is zero, and then reads them all.
func writeAndScan(ttl time.Duration) func(*rig, int) {
	return func(r *rig, keys int) {
		space, value := r.createSpace("kv"), noise(100)
		s := kv.NewStore(space)
		r.each(keys, 4096, func(ctx context.Context, i int) (err error) {
			if ttl == 0 {
				_, err = s.Put(ctx, keyIn(i, i), value)
			} else {
				_, err = s.PutTTL(ctx, keyIn(i, i), value, ttl)
			}
			return err
		})
		r.each(shards, shards, func(ctx context.Context, shard int) error {
			found := 0
			for _, err := range kv.Scan(ctx, space, machine.Prefix(fmt.Sprintf("%02d/", shard))) {
				if err != nil {
					return err
				}
				found++
			}
			if want := (keys + shards - 1 - shard) / shards; found != want {
				return fmt.Errorf("a scan found %d keys of %d", found, want)
			}
			return nil
		})
	}
}

// uploadAtOnce has that many clients each send the largest argument, all at once and to one shard.
func (r *rig) uploadAtOnce(clients int) {
	r.createSpace("fat")
	argument := noise(base.MaxValueBytes)
	var dialled sync.WaitGroup
	dialled.Add(clients)
	r.each(clients, clients, func(ctx context.Context, _ int) error {
		c, err := r.Dial(ctx)
		dialled.Done()
		if err != nil {
			return err
		}
		dialled.Wait()
		_, err = weigh.Call(ctx, c.Space("fat"), "key", argument)
		return errors.Join(err, c.Close())
	})
}
