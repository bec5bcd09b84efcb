package ctl

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
)

const (
	benchPrefix = "bench-"
	// maxKeySearch bounds the look for keys with that prefix, which in a hashed space reads every key.
	maxKeySearch = 5 * time.Second
	// latencyDigits is how many significant digits of a latency are kept.
	latencyDigits = 3
)

// workload is what bench runs: a closed loop, in which each client makes one call at a time.
type workload struct {
	reads     bool
	clients   int
	valueSize uint64
	keys      int64
	duration  time.Duration
	// suffix ends every key, and keeps the run off those that the space already has.
	suffix string
}

// measurement is what a run's clients have counted.
type measurement struct {
	// mu guards the fields for as long as the clients run.
	mu sync.Mutex
	// latencies has the calls that succeeded, in nanoseconds.
	latencies  *hdrhistogram.Histogram
	errors     uint64
	firstError error
	elapsed    time.Duration
}

func (m *measurement) record(latency time.Duration, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.errors++
		m.firstError = cmp.Or(m.firstError, err)
		return
	}
	_ = m.latencies.RecordValue(int64(latency)) // The histogram's range holds every duration.
}

func (w workload) key(i int64) string {
	key := []byte(benchPrefix + "0000000000")
	for at := len(key) - 1; i > 0; at, i = at-1, i/10 {
		key[at] += byte(i % 10)
	}
	return string(key) + w.suffix
}

// chooseSuffix returns none for a space that has no key with bench's prefix. For any other, or one too
// large to look through, it returns a random one.
func chooseSuffix(ctx context.Context, space machine.Scanner) string {
	ctx, cancel := context.WithTimeout(ctx, maxKeySearch)
	defer cancel()
	rows := space.Scan(ctx, machine.ScanRequest{Machine: kvMachine, Keys: machine.Prefix(benchPrefix)})
	for range rows { //nolint:errcheck // An error counts as a key. If it lasts, the first write reports it.
		return fmt.Sprintf("-%012x", rand.Uint64N(1<<48))
	}
	return ""
}

// valueSource returns a function that fills one buffer afresh for each call, so that values do not
// compress better than real ones would.
func (w workload) valueSource() func() []byte {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:])
	random, value := rand.NewChaCha8(seed), make([]byte, w.valueSize)
	return func() []byte {
		_, _ = random.Read(value)
		return value
	}
}

// prepare writes the keys that reads will ask for. For writes it writes one, so that a wrong space
// fails at once rather than for the length of the run.
func (s *session) prepare(ctx context.Context, store *kv.Store, w workload) error {
	keys := int64(1)
	if w.reads {
		keys = w.keys
	}
	var next, written atomic.Int64
	defer s.sampleProgress("write keys", func() (int64, int64, string) { return min(next.Load(), keys), keys, "" })()
	group, ctx := errgroup.WithContext(ctx)
	for range min(int64(w.clients), keys) {
		group.Go(func() error {
			value := w.valueSource()
			for i := next.Add(1) - 1; i < keys; i = next.Add(1) - 1 {
				call, cancel := s.request(ctx)
				_, err := store.Put(call, w.key(i), value())
				cancel()
				if err != nil {
					return err
				}
				written.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	if err != nil && written.Load() > 0 {
		return afterWrites(err)
	}
	return err
}

// afterWrites keeps the exit code of a benchmark that fails from saying that it wrote nothing.
func afterWrites(err error) error {
	return cli.Exitf(cli.UnknownOutcome, "%w\nSome of its keys have been written.", err)
}

// measure runs w until its time is up or ctx ends.
func (s *session) measure(ctx context.Context, store *kv.Store, w workload) *measurement {
	m, start := &measurement{latencies: hdrhistogram.New(1, math.MaxInt64, latencyDigits)}, time.Now()
	end := start.Add(w.duration)
	defer s.sampleProgress("bench", func() (int64, int64, string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		elapsed := time.Since(start)
		rate := float64(m.latencies.TotalCount()) / elapsed.Seconds()
		return int64(min(elapsed, w.duration)), int64(w.duration), fmt.Sprintf("%.0f ops/s, %d errors", rate, m.errors)
	})()
	var clients sync.WaitGroup
	for range w.clients {
		clients.Go(func() {
			// A timer for each call would be part of what is measured. One for each client lets its
			// last call finish, and no two clients wait on one channel.
			calls, cancel := context.WithDeadline(ctx, end.Add(s.patience))
			defer cancel()
			value := w.valueSource()
			for began := time.Now(); began.Before(end); began = time.Now() {
				var err error
				if key := w.key(rand.Int64N(w.keys)); w.reads {
					_, err = store.Get(calls, key)
				} else {
					_, err = store.Put(calls, key, value())
				}
				if err != nil && ctx.Err() != nil {
					return
				}
				m.record(time.Since(began), err)
			}
		})
	}
	clients.Wait()
	m.elapsed = time.Since(start)
	return m
}
