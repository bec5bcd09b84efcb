//go:build upgrade

package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/tests/upgrade/meter"
)

const (
	// progress is how many more additions each counter must take for a load to count as going on.
	progress = 10
	// maxReplays bounds the replays that an audit has under way.
	maxReplays = 64
)

// load is a running client program, and the receipts that it has printed.
type load struct {
	name  string
	stdin io.Closer
	ended chan struct{}

	mu       sync.Mutex
	receipts []meter.Receipt
}

// startLoad starts a build's client. If that fails a call, the test's waits end with its message.
func (r *rig) startLoad(b build) *load {
	r.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(r.ctx, b.meterd, "load", b.name, r.Endpoints())
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	r.must(err)
	stdout, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	l := &load{name: b.name, stdin: stdin, ended: make(chan struct{})}
	go func() {
		defer close(l.ended)
		if err := errors.Join(l.collect(stdout), cmd.Wait()); err != nil {
			r.abort(fmt.Errorf("the %s client failed: %w: %s", b.name, err, &stderr))
		}
	}()
	r.t.Cleanup(func() { <-l.ended }) // The test's context has ended by then.
	return l
}

func (l *load) collect(stdout io.Reader) error {
	for lines := json.NewDecoder(stdout); lines.More(); {
		var receipt meter.Receipt
		if err := lines.Decode(&receipt); err != nil {
			return err
		}
		l.mu.Lock()
		l.receipts = append(l.receipts, receipt)
		l.mu.Unlock()
	}
	return nil
}

// loads is the clients of both builds.
type loads []*load

// acknowledged returns the receipts so far.
func (ls loads) acknowledged() (all []meter.Receipt) {
	for _, l := range ls {
		l.mu.Lock()
		all = append(all, l.receipts...)
		l.mu.Unlock()
	}
	return all
}

func countByKey(receipts []meter.Receipt) map[string]int64 {
	counts := map[string]int64{}
	for _, receipt := range receipts {
		counts[receipt.Key]++
	}
	return counts
}

// awaitProgress returns once every client has added to every counter some more.
func (r *rig) awaitProgress(ls loads) {
	r.t.Helper()
	for _, l := range ls {
		before := countByKey(loads{l}.acknowledged())
		r.await("the "+l.name+" client to go on", func() error {
			now := countByKey(loads{l}.acknowledged())
			for key := range strings.SplitSeq(meter.Counters, "") {
				if more := now[key] - before[key]; more < progress {
					return fmt.Errorf("it has added to %q only %d times more", key, more)
				}
			}
			return nil
		})
	}
}

// stop ends the clients once their calls have ended, and returns all the receipts.
func (r *rig) stop(ls loads) []meter.Receipt {
	r.t.Helper()
	for _, l := range ls {
		r.must(l.stdin.Close())
		<-l.ended
	}
	return ls.acknowledged()
}

// readings returns every key of a space of meters, once the timers of the loads have fired.
func (r *rig) readings(space string) (all map[string]meter.Reading) {
	r.t.Helper()
	r.await("the timers of "+space+" to fire", func() error {
		all = map[string]meter.Reading{}
		for row, err := range meter.Read.Scan(r.ctx, r.Client.Space(space), machine.Keys{}, struct{}{}) {
			r.must(err)
			if row.Result.Fired < row.Result.Armed && row.Key != distantTimer {
				return fmt.Errorf("that of %q has not", row.Key)
			}
			all[row.Key] = row.Result
		}
		return nil
	})
	return all
}

// audit checks a space of meters against receipts. It holds each of those commands, and if exact is
// set, no others. Every timer has fired once, and every idempotency key gives its first result.
func (r *rig) audit(space string, receipts []meter.Receipt, exact bool) {
	r.t.Helper()
	replays, ctx := errgroup.WithContext(r.ctx)
	replays.SetLimit(maxReplays)
	for _, receipt := range receipts {
		if receipt.IdempotencyKey != "" {
			replays.Go(func() error { return receipt.Replay(ctx, r.Client.Space(space)) })
		}
	}
	r.must(replays.Wait())

	readings := r.readings(space)
	returned := map[string][]int64{}
	for _, receipt := range receipts {
		if receipt.Count != 0 {
			returned[receipt.Key] = append(returned[receipt.Key], receipt.Count)
		} else if readings[receipt.Key].Armed == 0 {
			r.t.Fatalf("%s has lost the timer of %q", space, receipt.Key)
		}
	}
	for key, reading := range readings {
		if reading.Armed > 1 || reading.Fired > reading.Armed {
			r.t.Fatalf("the timer of %q in %s was set once, and the key holds %+v", key, space, reading)
		}
	}
	for key, counts := range returned {
		slices.Sort(counts)
		made, distinct, held := int64(len(counts)), slices.Compact(counts), readings[key].Count
		switch highest := distinct[len(distinct)-1]; {
		case int64(len(distinct)) < made:
			r.t.Fatalf("two additions to %q returned the same count, so one was lost", key)
		case held < highest || exact && held != made:
			r.t.Fatalf("%q in %s holds %d, after %d additions that returned up to %d", key, space, held, made, highest)
		}
	}
}
