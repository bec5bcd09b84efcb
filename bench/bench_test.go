package main

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/version"

	"github.com/shardd/shardd/bench/load"
)

func parse(args ...string) (*options, error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return parseOptions(flags, args)
}

func mustParse(t *testing.T, args ...string) *options {
	t.Helper()
	opts, err := parse(args...)
	if err != nil {
		t.Fatal(err)
	}
	return opts
}

func TestOptions(t *testing.T) {
	opts := mustParse(t, "-runs", "2", "-quick", "-rows", "Reads, writes")
	if opts.runs != 2 || opts.duration != 2*time.Second || len(opts.rows) != 2 {
		t.Errorf("got %+v", opts)
	}
	for want, args := range map[string][]string{
		"choose from disk,":   {"-rows", "write"},
		"is not a rate":       {"-rates", "10, 5k"},
		"runs on any":         {"-rows", "split", "-systems", "etcd"},
		"choose from shardd,": {"-systems", ""},
		"above zero":          {"-runs", "0"},
		"at least -clients":   {"-keys", "10"},
		"unexpected argument": {"-rows", "writes,", "reads"},
	} {
		if _, err := parse(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", args, err, want)
		}
	}
}

// fake is a cluster whose writes take 5 ms. During an outage they hang for 7 s and then fail.
type fake struct {
	mu        sync.Mutex
	values    map[string][]byte
	downUntil time.Time
	frozen    bool // acknowledges overwrites without making them
}

func (f *fake) Write(ctx context.Context, key string, value []byte) error {
	f.mu.Lock()
	down := time.Now().Before(f.downUntil)
	if !down && (!f.frozen || f.values[key] == nil) {
		f.values[key] = bytes.Clone(value)
	}
	f.mu.Unlock()
	if down {
		return errors.Join(errors.New("timed out"), sleep(ctx, 7*time.Second))
	}
	return sleep(ctx, 5*time.Millisecond)
}

func (f *fake) Read(_ context.Context, key string) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.values[key], nil
}

func (f *fake) driver() load.Driver { return load.NewDriver(f) }
func (f *fake) Close() error        { return nil }

// faked is a system's promises, on a fake cluster.
type faked struct {
	system
	cluster cluster
}

func (faked) build(context.Context, string) error                       { return nil }
func (f faked) start(context.Context, *servers, shape) (cluster, error) { return f.cluster, nil }

// runFake runs a row on a virtual clock. A disturbance becomes an outage of 3 s.
func runFake(t *testing.T, rowID string, s system, frozen bool) (m measurement, err error) {
	opts := mustParse(t, "-quick", "-rows", rowID, "-clients", "4", "-keys", "1001", "-rates", "1000,6400,9000", "-dir", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		f, r := &fake{values: map[string][]byte{}, frozen: frozen}, opts.rows[0]
		if r.disturb != nil {
			r.disturb = func(context.Context, cluster) error {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.downUntil = time.Now().Add(3 * time.Second)
				return nil
			}
		}
		m, err = runTrial(t.Context(), opts, r, faked{s, f})
	})
	return m, err
}

func TestTheRateLeavesOutTheWarmUp(t *testing.T) {
	m, err := runFake(t, "writes", etcdSystem{}, false)
	if got := rate.of(m); err != nil || got < 798 || got > 802 {
		t.Errorf("got %v calls/s, %v; want 4 workers at 200 each", got, err)
	}
}

func TestALostWriteFailsTheRun(t *testing.T) {
	for _, row := range []string{"writes", "skewed"} {
		if _, err := runFake(t, row, etcdSystem{}, false); err != nil {
			t.Errorf("%s, with nothing lost: %v", row, err)
		}
		if _, err := runFake(t, row, etcdSystem{}, true); !errors.Is(err, load.ErrWrongValue) {
			t.Errorf("%s: got %v", row, err)
		}
	}
}

func TestNewKeysAreNeverOverwritten(t *testing.T) {
	f := &fake{values: map[string][]byte{}}
	synctest.Test(t, func(t *testing.T) {
		driver, ctx := f.driver(), t.Context()
		err := errors.Join(driver.Open(ctx, load.Data{Prefix: loadPrefix, Keys: 4, ValueBytes: 8, Pattern: load.Fresh}),
			driver.Start(ctx, load.Pace{Workers: 4}), sleep(ctx, time.Second))
		tally, stopErr := driver.Stop(ctx)
		if err := errors.Join(err, stopErr, driver.ReadBack(ctx)); err != nil || len(f.values) != int(tally.Succeeded) {
			t.Errorf("%d writes made %d keys, %v", tally.Succeeded, len(f.values), err)
		}
		clear(f.values)
		if err := driver.ReadBack(ctx); !errors.Is(err, load.ErrWrongValue) {
			t.Errorf("with every key lost: %v", err)
		}
	})
}

func TestAnOpenLoopCountsQueueingAndEndsWhenItFallsBehind(t *testing.T) {
	// 16 workers serve 3,200 calls a second, so at twice that a call has waited half the time so far.
	m, err := runFake(t, "open-loop", etcdSystem{}, false)
	if err != nil || len(m.series) != 2 || sustained.of(m) != 1000 {
		t.Fatalf("got %+v, %v", m, err)
	}
	if easy, hard := m.series[0], m.series[1]; (easy.p99-5*time.Millisecond).Abs() > 50*time.Microsecond || (hard.p50-375*time.Millisecond).Abs() > 20*time.Millisecond {
		t.Errorf("got a p99 of %v when keeping up, and a p50 of %v when behind", easy.p99, hard.p50)
	}
	drawn := chart([]curve{{baseline, m.series}})
	var svg struct {
		Dots []struct {
			X float64 `xml:"cx,attr"`
			Y float64 `xml:"cy,attr"`
		} `xml:"circle"`
	}
	if err := xml.Unmarshal([]byte(drawn), &svg); err != nil || len(svg.Dots) != 5 || !(svg.Dots[1].X > svg.Dots[0].X && svg.Dots[1].Y < svg.Dots[0].Y) {
		t.Errorf("want the second step right of the first and above it; got %v in:\n%s", err, drawn)
	}
}

func TestASteadyRunShowsDrift(t *testing.T) {
	m, err := runFake(t, "steady", sharddSystem{}, false)
	if got := drift(rate).of(m); err != nil || len(m.series) != steadyLaps || got < 0.99 || got > 1.01 {
		t.Fatalf("got a drift of %v in %d spans, %v", got, len(m.series), err)
	}
	for i := range m.series {
		m.series[i].logBytes = int64(i + 1)
	}
	if got := drift(logSize).of(m); got != 3 {
		t.Errorf("a log that only grows has a drift of %v", got)
	}
}

func TestARemoteDriverCarriesTalliesAndErrors(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	ctx, f := t.Context(), &fake{values: map[string][]byte{}, frozen: true}
	serving.Go(func() { _ = load.Serve(ctx, listener, f.driver()) })
	remote, err := load.Dial(ctx, listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer remote.Close()
	err = errors.Join(remote.Open(ctx, load.Data{Prefix: loadPrefix, Keys: 1, ValueBytes: 8, Filled: true}), remote.Start(ctx, load.Pace{Workers: 1}))
	tally := new(load.Tally)
	for err == nil && tally.Succeeded == 0 {
		tally, err = remote.Lap(ctx)
	}
	if _, stopErr := remote.Stop(ctx); err != nil || stopErr != nil || tally.Percentile(50) == 0 {
		t.Fatalf("got %v, %v, or no latency", err, stopErr)
	}
	if err := remote.ReadBack(ctx); err == nil || !strings.Contains(err.Error(), load.ErrWrongValue.Error()) {
		t.Errorf("got %v", err)
	}
}

type unbuildable struct{ system }

func (unbuildable) build(context.Context, string) error { return errors.New("no compiler") }

func TestAFailureLosesOnlyItsOwnResult(t *testing.T) {
	opts := mustParse(t, "-quick", "-rows", "writes,tls", "-clients", "4", "-keys", "4", "-dir", t.TempDir())
	opts.systems = []system{
		faked{sharddSystem{}, &fake{values: map[string][]byte{}, frozen: true}},
		unbuildable{natsSystem{}},
		faked{etcdSystem{}, &fake{values: map[string][]byte{}}},
	}
	var printed strings.Builder
	synctest.Test(t, func(t *testing.T) {
		if err := run(t.Context(), opts, &printed); !errors.Is(err, load.ErrWrongValue) {
			t.Errorf("got %v", err)
		}
	})
	for _, want := range []string{"| writes | shardd | 1 | failed |", "| writes | nats | `no compiler` |", "| writes | etcd | 1 | ", "| writes, mutual TLS | etcd | 1 | "} {
		if !strings.Contains(printed.String(), want) {
			t.Errorf("no %q in:\n%s", want, &printed)
		}
	}
	if saved, err := os.ReadFile(filepath.Join(opts.out, reportFile)); err != nil || string(saved) != printed.String() {
		t.Errorf("the saved report is not the printed one: %v", err)
	}
}

func TestAPauseIsTheOutageAndNotTheCallsTimeout(t *testing.T) {
	m, err := runFake(t, "kill", etcdSystem{}, false)
	if err != nil || m.failed == 0 || (m.pause-3*time.Second).Abs() > 2*load.ProbePeriod {
		t.Errorf("got a pause of %v with %d failed calls, %v", m.pause, m.failed, err)
	}
}

func TestAFailedCallFailsTheRunOfAClientThatRetries(t *testing.T) {
	if _, err := runFake(t, "kill", sharddSystem{}, false); err == nil || !strings.Contains(err.Error(), "calls failed") {
		t.Errorf("got %v", err)
	}
}

func TestTheReportHasMediansRatiosAndVerdicts(t *testing.T) {
	opts, all := mustParse(t, "-rows", "writes,reads,kill,split,idle,move-large"), results{}
	writes, reads, kill, split, idle, move := opts.rows[0], opts.rows[1], opts.rows[2], opts.rows[3], opts.rows[4], opts.rows[5]
	for _, calls := range []uint64{900_000, 60_000, 10} {
		all.add(writes, sharddSystem{}, measurement{calls: calls, elapsed: time.Second}, nil)
	}
	all.add(writes, etcdSystem{}, measurement{calls: 9_600, elapsed: time.Second}, nil)
	all.add(reads, sharddSystem{}, measurement{}, load.ErrWrongValue)
	all.add(reads, sharddSystem{}, measurement{calls: 1, elapsed: time.Second}, nil)
	all.add(kill, sharddSystem{}, measurement{pause: 2 * time.Second, elapsed: time.Second}, nil)
	all.add(kill, etcdSystem{}, measurement{pause: time.Second, elapsed: time.Second}, nil)
	all.add(split, sharddSystem{}, measurement{pause: 200 * time.Millisecond, elapsed: time.Second}, nil)
	all.add(idle, sharddSystem{}, measurement{usage: usage{serverCPU: 30 * time.Millisecond}, elapsed: time.Second, created: time.Second}, nil)
	all.add(idle, natsSystem{}, measurement{elapsed: time.Second, created: 20 * time.Second}, nil)
	all.add(move, sharddSystem{}, measurement{calls: 400, elapsed: 4 * time.Second, movedMiB: 1024, diskRate: 512, rateBefore: 250, moveRise: 512 << 20}, nil)
	got := report(opts, "a test", all)
	for _, want := range []string{
		"| writes | calls/s | 60k | etcd: 9600 | 6.25× | ≥ 5×: met | ≥ 12×: **missed** |",
		"| writes | calls/s | 60k | the fastest peer |  |  |  |",
		"| linearizable reads | calls/s | failed | etcd |  | ≥ 5×: not measured |",
		"| longest pause | 2000 ms | etcd: 1000 ms | 2× | ≤ 1×: **missed** | ≤ 0.2×: **missed** |",
		"| a split | longest pause | 200 ms |  |  | ≤ 1000 ms: met |  |",
		"| 200 ms | etcd in `kill`: 1000 ms | 0.2× |  | ≤ 0.15×: **missed** |",
		"| cores a server | 0.01 |  |  |  | ≤ 0.02: met |",
		"| time to create | 1 s | nats: 20 s | 0.05× |  | ≤ 1×: met |",
		"| that ÷ the disk's rate | 0.5× |  |  |  | ≥ 0.333×: met |",
		"| 0.4× |  |  |  | ≥ 0.5×: **missed** |",
		"| that ÷ the shard's size | 0.5× |  |  | ≤ 0.25×: **missed** |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	for s, calls := range map[system]uint64{natsSystem{}: 20_000, natsSystem{many: true}: 1, raftSystem{}: 30_000, raftSystem{many: true}: 1} {
		all.add(writes, s, measurement{calls: calls, elapsed: time.Second}, nil)
	}
	if got, want := report(opts, "a test", all), "| the fastest peer, raft: 30k | 2× |  |  |"; !strings.Contains(got, want) {
		t.Errorf("no %q in:\n%s", want, got)
	}
}

func TestGoalsCompareWithOtherRows(t *testing.T) {
	opts, all := mustParse(t, "-rows", "contended,lone-transaction,messages,backup,backup-idle"), results{}
	for at, m := range map[cell]measurement{
		{writesRow, subject}:          {calls: 1000},
		{"one-outstanding", subject}:  {p50: time.Millisecond},
		{killRow, baseline}:           {pause: time.Second},
		{"contended", subject}:        {calls: 300, pause: 2 * time.Second},
		{"contended", baseline}:       {calls: 100},
		{"lone-transaction", subject}: {p50: 5 * time.Millisecond},
		{"messages", subject}:         {calls: 300},
		{"backup", subject}:           {pause: 200 * time.Millisecond},
		{"backup-idle", subject}:      {pause: 400 * time.Millisecond},
	} {
		m.elapsed = time.Second
		all[at] = runs{measured: []measurement{m}}
	}
	got := report(opts, "a test", all)
	for _, want := range []string{
		"| 300 | etcd: 100 | 3× |  | ≥ 2×: met |",
		"| longest call | 2000 ms |  |  |  | ≤ 1000 ms: **missed** |",
		"| shardd in `one-outstanding`: 1 ms | 5× |  | ≤ 4×: **missed** |",
		"| shardd in `writes`: 1000 | 0.3× |  | ≥ 0.25×: met |",
		"| etcd in `kill`: 1000 ms | 0.2× |  | ≤ 0.15×: **missed** |",
		"| etcd in `kill`: 1000 ms | 0.4× |  | ≤ 0.5×: met |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestPeersAreTheVersionsReported(t *testing.T) {
	for path, want := range map[string]string{
		"peers/etcd/go.mod": "go.etcd.io/etcd/server/v3 v" + version.Version,
		"peers/nats/go.mod": "github.com/nats-io/nats-server/v2 " + natsVersion,
		"peers/raft/go.mod": "hashicorp/raft " + raftVersion + "\n\tgithub.com/hashicorp/raft-wal " + raftWALVersion,
	} {
		if pinned, err := os.ReadFile(path); err != nil || !bytes.Contains(pinned, []byte(want)) {
			t.Errorf("%s lacks %q: %v", path, want, err)
		}
	}
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			driver, ctx := load.NewDriver(&slowing{unit: unit}), t.Context()
			err := errors.Join(driver.Open(ctx, load.Data{Prefix: loadPrefix, Keys: 1, ValueBytes: 8}),
				driver.Start(ctx, load.Pace{Workers: 1}), sleep(ctx, 500_000*unit)) // into the 1,000th call
			tally, stopErr := driver.Stop(ctx)
			if err != nil || stopErr != nil {
				t.Fatal(err, stopErr)
			}
			var sum load.Tally
			sum.Add(tally)
			for p, want := range map[float64]time.Duration{1: 10 * unit, 50: 500 * unit, 99: 990 * unit} {
				if got := sum.Percentile(p); got < want || got > want+want/100 {
					t.Errorf("p%v is %v, want %v", p, got, want)
				}
			}
		})
	}
}

// slowing is a store whose every write takes one unit longer than the last.
type slowing struct {
	limit
	unit, latency time.Duration
}

func (s *slowing) Write(context.Context, string, []byte) error {
	s.latency += s.unit
	time.Sleep(s.latency)
	return nil
}
