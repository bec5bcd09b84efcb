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
	// Workers each make one call at a time. A load of writes needs as many keys.
	Workers int
	// Rate, if set, opens the loop: that many calls fall due each second, whatever becomes of earlier
	// ones. A call's latency runs from when it fell due, so it counts the wait for a free worker.
	Rate  int
	Reads bool
	// Probed also starts a write every ProbePeriod, which shows when a system is back even while all
	// workers still hang.
	Probed bool
}

// call makes one call of a load.
type call func(context.Context) error

type loop struct {
	counter *counter
	ending  atomic.Bool
	abort   context.CancelFunc
	running sync.WaitGroup
}

// startLoop has each worker repeat the call that callOf gives it. probe is used if the pace is Probed.
func startLoop(ctx context.Context, pace Pace, callOf func(worker int) call, probe call) *loop {
	l := &loop{counter: newCounter(time.Now())}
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
		l.running.Go(func() { l.work(ctx, callOf(w), next) })
	}
	if pace.Probed {
		l.running.Go(func() { l.probe(ctx, probe) })
	}
	return l
}

// work makes a call for each start time that next gives.
func (l *loop) work(ctx context.Context, do call, next func() (time.Time, bool)) {
	// A context of its own, or all workers would contend for one channel's lock.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for start, more := next(); more; start, more = next() {
		err := do(ctx)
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

func (l *loop) probe(ctx context.Context, do call) {
	var outstanding atomic.Int64
	for time.Sleep(ProbePeriod); l.goesOn(ctx); time.Sleep(ProbePeriod) {
		if outstanding.Load() >= maxProbes {
			continue
		}
		outstanding.Add(1)
		l.running.Go(func() {
			defer outstanding.Add(-1)
			start := time.Now()
			err := do(ctx)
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
