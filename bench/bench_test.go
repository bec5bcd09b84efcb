package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/version"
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
	if opts.runs != 2 || opts.duration != 4*time.Second || len(opts.rows) != 2 {
		t.Errorf("got %+v", opts)
	}
	for want, args := range map[string][]string{
		"choose from writes,": {"-rows", "write"},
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

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	var start time.Time
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Second} {
		tally := newTally(start)
		for latency := unit; latency <= 1000*unit; latency += unit {
			tally.record(start, start.Add(latency), nil)
		}
		for p, want := range map[float64]time.Duration{1: 10 * unit, 50: 500 * unit, 99: 990 * unit} {
			if got := tally.percentile(p); got > want || got < want-want/100 {
				t.Errorf("p%v is %v, want %v", p, got, want)
			}
		}
	}
}

// fake is a cluster whose writes take 5 ms. During an outage they hang for 7 s and then fail.
type fake struct {
	cluster
	mu        sync.Mutex
	values    map[string][]byte
	downUntil time.Time
	frozen    bool // acknowledges overwrites without making them
}

func (f *fake) put(ctx context.Context, key string, value []byte) error {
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

func (f *fake) get(_ context.Context, key string) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.values[key], nil
}

func (f *fake) Close() error { return nil }

// faked is a system's promises, on a fake cluster.
type faked struct {
	system
	cluster *fake
}

func (f faked) start(context.Context, *servers, shape) (cluster, error) { return f.cluster, nil }

// runFake runs a row on a virtual clock. A disturbance becomes an outage of 3 s.
func runFake(t *testing.T, rowID string, s system, frozen bool) (m measurement, err error) {
	opts := mustParse(t, "-quick", "-rows", rowID, "-clients", "4", "-keys", "1001", "-dir", t.TempDir())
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
	if _, err := runFake(t, "writes", etcdSystem{}, true); !errors.Is(err, errWrongValue) {
		t.Errorf("got %v", err)
	}
}

func TestAPauseIsTheOutageAndNotTheCallsTimeout(t *testing.T) {
	m, err := runFake(t, "kill", etcdSystem{}, false)
	if err != nil || m.failed == 0 || (m.pause-3*time.Second).Abs() > 2*probePeriod {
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
	all.add(reads, sharddSystem{}, measurement{}, errWrongValue)
	all.add(reads, sharddSystem{}, measurement{calls: 1, elapsed: time.Second}, nil)
	all.add(kill, sharddSystem{}, measurement{pause: 2 * time.Second, elapsed: time.Second}, nil)
	all.add(kill, etcdSystem{}, measurement{pause: time.Second, elapsed: time.Second}, nil)
	all.add(split, sharddSystem{}, measurement{pause: 200 * time.Millisecond, elapsed: time.Second}, nil)
	all.add(idle, sharddSystem{}, measurement{usage: usage{serverCPU: 30 * time.Millisecond}, elapsed: time.Second, created: time.Second}, nil)
	all.add(idle, natsSystem{}, measurement{elapsed: time.Second, created: 20 * time.Second}, nil)
	all.add(move, sharddSystem{}, measurement{calls: 400, elapsed: 4 * time.Second, movedMiB: 1024, diskRate: 512, rateBefore: 250}, nil)
	got := report(opts, "a test", all)
	for _, want := range []string{
		"| writes | calls/s | 60k | 9600 | 6.25× |  |  | at least 5× etcd | yes | at least 15× etcd and at least 2.5× nats |  |",
		"| linearizable reads | calls/s | failed |  |  |  |  | at least 5× etcd |  |",
		"| longest pause | 2000 ms | 1000 ms | 2× |  |  | at most 1× etcd | **no** | at most 0.2× etcd | **no** |",
		"| 200 ms |  |  |  |  | at most 1s | yes | at most 0.15× etcd's failover | **no** |",
		"| cores a server | 0.01 |  |  | 0 |  |  |  | at most 0.02 | yes |",
		"| time to create | 1 s |  |  | 20 s | 0.05× |  |  | at most 1× nats | yes |",
		"| 0.5× |  |  |  |  |  |  | at least a third | yes |",
		"| 0.4× |  |  |  |  |  |  | at least half | **no** |",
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
	} {
		if pinned, err := os.ReadFile(path); err != nil || !bytes.Contains(pinned, []byte(want)) {
			t.Errorf("%s lacks %q: %v", path, want, err)
		}
	}
}
