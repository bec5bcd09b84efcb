// Command tally writes to a cluster until it is sent SIGTERM, and fails if any write was refused, lost or repeated.
// The play in tests/kubernetes runs it as a client's pod.
//
//	tally ENDPOINT CERTS SPACE
//
// Each of its workers counts on a key of its own, so every reply must be one more than the last.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine/kv"
)

const (
	workers = 16
	// pace leaves the cores to the nodes. Each worker writes at most once in it.
	pace = 10 * time.Millisecond
	// patience bounds one write, which may have to outlast a start of the whole cluster.
	patience = 2 * time.Minute
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: tally ENDPOINT CERTS SPACE")
	}
	if err := run(client.Config{Endpoints: os.Args[1:2], Certs: os.Args[2]}, os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(config client.Config, space string) error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c, err := client.Dial(stopping, config)
	if err != nil {
		return err
	}
	defer c.Close()
	store := kv.NewStore(c.Space(space))
	counts, slowest := make([]int64, workers), make([]time.Duration, workers)
	group, stopping := errgroup.WithContext(stopping)
	for i := range workers {
		group.Go(func() error {
			// The last write comes after the signal, and so shows that all the earlier ones are still there.
			for last := false; !last; time.Sleep(pace) {
				last = stopping.Err() != nil
				began := time.Now()
				counts[i]++
				if err := count(store, fmt.Sprint("tally-", i), counts[i]); err != nil {
					return err
				}
				slowest[i] = max(slowest[i], time.Since(began))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var total int64
	for _, n := range counts {
		total += n
	}
	fmt.Printf("%d writes, of which the slowest took %v\n", total, slices.Max(slowest).Round(time.Millisecond))
	return nil
}

func count(store *kv.Store, key string, want int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	got, err := store.Incr(ctx, key, 1)
	if err != nil {
		return fmt.Errorf("write %d to %s: %w", want, key, err)
	}
	if got != want {
		return fmt.Errorf("write %d to %s made it %d", want, key, got)
	}
	return nil
}
