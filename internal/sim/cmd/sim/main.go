// Command sim runs the simulator over a range of seeds, on all cores. `make sim` calls it.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/sim"
)

// coverageSeeds is how many seeds it takes before a path that was never reached counts as a failure.
const coverageSeeds = 2000

func main() {
	first := flag.Uint64("seed", 1, "the first seed")
	count := flag.Int("seeds", 1, "how many seeds to run")
	failures := flag.Int("failures", 1, "stop after this many seeds have failed")
	dir := flag.String("traces", os.TempDir(), "where to write the trace of a failed seed, or of the only one")
	flag.Parse()
	debug.SetGCPercent(400) // runs are small and short, so collecting often is most of their cost
	// A few runs are not small, and five times their size would not fit.
	debug.SetMemoryLimit(int64(runtime.GOMAXPROCS(0)) << 30)

	started := time.Now()
	totals := runSeeds(sim.Seed(*first), *count, *failures)
	holes := totals.printPaths()
	fmt.Printf("%d seeds from %d, %d calls answered, in %v\n", totals.seeds, *first, totals.calls, time.Since(started).Round(time.Second/10))
	for _, failed := range totals.failed {
		fmt.Printf("seed %d FAILED %v\n  replay: make sim SEED=%d SEEDS=1\n  trace:  %s\n", failed.Seed, failed.Err, failed.Seed, writeTrace(*dir, failed.Seed))
	}
	switch {
	case len(totals.failed) > 0:
		os.Exit(1)
	case *count == 1:
		fmt.Printf("trace hash %016x: %s\n", totals.hash, writeTrace(*dir, sim.Seed(*first)))
	case holes > 0 && *count >= coverageSeeds:
		fmt.Printf("%d rare paths were never reached\n", holes)
		os.Exit(1)
	}
}

type totals struct {
	seeds, calls int
	hash         uint64
	// reached counts the seeds that took each path.
	reached map[event.Rare]int
	failed  []sim.Result
}

func runSeeds(first sim.Seed, count, failures int) totals {
	t := totals{reached: map[event.Rare]int{}}
	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	enough := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(t.failed) >= failures
	}
	for i := 0; i < count && !enough(); i++ {
		workers.Go(func() error {
			result := sim.Run(first+sim.Seed(i), nil)
			mu.Lock()
			defer mu.Unlock()
			t.seeds, t.calls, t.hash = t.seeds+1, t.calls+result.Calls, result.Hash
			for path := range result.Reached {
				t.reached[path]++
			}
			if result.Err != nil {
				t.failed = append(t.failed, result)
			}
			return nil
		})
	}
	_ = workers.Wait() // no worker returns an error
	return t
}

// printPaths returns how many rare paths no seed reached.
func (t totals) printPaths() (holes int) {
	if len(t.failed) > 0 {
		return 0
	}
	fmt.Println(" seeds  rare path")
	for _, path := range slices.Sorted(slices.Values(sim.RarePaths())) {
		if t.reached[path] == 0 {
			holes++
			fmt.Printf(" never  %s\n", path)
		} else {
			fmt.Printf("%6d  %s\n", t.reached[path], path)
		}
	}
	return holes
}

// writeTrace runs a seed again, in words, and returns the file's name or what went wrong.
func writeTrace(dir string, seed sim.Seed) string {
	name := filepath.Join(dir, fmt.Sprintf("sim-%d.trace", seed))
	file, err := os.Create(name)
	if err != nil {
		return err.Error()
	}
	words := bufio.NewWriter(file)
	sim.Run(seed, words)
	if err := errors.Join(words.Flush(), file.Close()); err != nil {
		return err.Error()
	}
	return name
}
