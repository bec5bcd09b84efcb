package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// ProbePeriod is the resolution of a pause, in a system whose calls hang when a leader dies.
const ProbePeriod = 10 * time.Millisecond

const (
	// drainTimeout is how long the calls outstanding at the end of a run have, before they fail.
	drainTimeout = 15 * time.Second
	// maxProbes bounds the probes outstanding: ten seconds' worth.
	maxProbes = 1000
)

// Pace is how calls are made.
type Pace struct {
	// Workers each make one call at a time. There must be as many keys.
	Workers int
	// Rate, if set, opens the loop: that many calls fall due each second, whatever becomes of earlier
	// ones. A call's latency runs from when it fell due, so it counts the wait for a free worker.
	Rate  int
	Reads bool
	// Probed also starts a write every ProbePeriod, which shows when a system is back even while all
	// workers still hang.
	Probed bool
}

type loop struct {
	data    *dataset
	counter *counter
	ending  atomic.Bool
	abort   context.CancelFunc
	running sync.WaitGroup
}

func startLoop(ctx context.Context, data *dataset, pace Pace) *loop {
	l := &loop{data: data, counter: newCounter(time.Now())}
	ctx, l.abort = context.WithCancel(ctx)
	next := func() (time.Time, bool) { return time.Now(), l.goesOn(ctx) }
	if pace.Rate > 0 {
		due := make(chan time.Time)
		next = func() (time.Time, bool) {
			at, open := <-due
			return at, open
		}
		l.running.Go(func() { l.schedule(ctx, pace.Rate, due) })
	}
	for w := range pace.Workers {
		l.running.Go(func() { l.work(ctx, pace, w, next) })
	}
	if pace.Probed {
		l.running.Go(func() { l.probe(ctx) })
	}
	return l
}

// work makes a call for each start time that next gives.
func (l *loop) work(ctx context.Context, pace Pace, worker int, next func() (time.Time, bool)) {
	// A context of its own, or all workers would contend for one channel's lock.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, pick, buf := l.data.write, l.data.picker(worker, pace.Workers), make([]byte, l.data.ValueBytes)
	if pace.Reads {
		call = l.data.read
	}
	for start, more := next(); more; start, more = next() {
		err := call(ctx, pick(), buf)
		l.counter.record(start, time.Now(), err)
	}
}

func (l *loop) goesOn(ctx context.Context) bool { return !l.ending.Load() && ctx.Err() == nil }

// schedule sends the time at which each call falls due. Being held up does not shift later times.
func (l *loop) schedule(ctx context.Context, rate int, due chan<- time.Time) {
	defer close(due)
	start := time.Now()
	for n := 0.0; l.goesOn(ctx); n++ {
		at := start.Add(time.Duration(n * float64(time.Second) / float64(rate)))
		time.Sleep(time.Until(at))
		due <- at // the workers take from it until it is closed
	}
}

func (l *loop) probe(ctx context.Context) {
	var outstanding atomic.Int64
	for time.Sleep(ProbePeriod); l.goesOn(ctx); time.Sleep(ProbePeriod) {
		if outstanding.Load() >= maxProbes {
			continue
		}
		outstanding.Add(1)
		l.running.Go(func() {
			defer outstanding.Add(-1)
			start := time.Now()
			err := l.data.store.Write(ctx, "probe", []byte("probe"))
			l.counter.record(start, time.Now(), err)
		})
	}
}

func (l *loop) stop() {
	l.ending.Store(true)
	timeout := time.AfterFunc(drainTimeout, l.abort)
	l.running.Wait()
	timeout.Stop()
	l.abort()
}
