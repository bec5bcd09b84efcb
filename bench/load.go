package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// drainTimeout is how long the calls outstanding at the end of a run have, before they fail.
	drainTimeout = 15 * time.Second
	// probePeriod is the resolution of a pause, in a system whose calls hang when a leader dies.
	probePeriod = 10 * time.Millisecond
	// maxProbes bounds the probes outstanding: ten seconds' worth.
	maxProbes = 1000
)

// load is the closed loop that every system gets.
type load struct {
	cluster cluster
	tally   atomic.Pointer[tally]
	ending  atomic.Bool
	abort   context.CancelFunc
	running sync.WaitGroup
}

// startLoad starts workers that each make one call at a time. Worker w draws from keys w,
// w+workers, and so on, so the last write of each key is known. If probed, a new write also starts
// every probePeriod, which shows when a system is back even while all workers still hang.
func startLoad(ctx context.Context, c cluster, keys, workers int, call access, probed bool) *load {
	l := &load{cluster: c}
	ctx, l.abort = context.WithCancel(ctx)
	l.newTally()
	for w := range workers {
		l.running.Go(func() {
			// A context of its own, or all workers would contend for one channel's lock.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			own, buf := (keys-w+workers-1)/workers, make([]byte, valueBytes)
			for !l.ending.Load() && ctx.Err() == nil {
				start := time.Now()
				err := call(ctx, c, w+workers*rand.IntN(own), buf)
				l.tally.Load().record(start, time.Now(), err)
			}
		})
	}
	if probed {
		l.running.Go(func() { l.probe(ctx) })
	}
	return l
}

func (l *load) probe(ctx context.Context) {
	var outstanding atomic.Int64
	for !l.ending.Load() && sleep(ctx, probePeriod) == nil {
		if outstanding.Load() >= maxProbes {
			continue
		}
		outstanding.Add(1)
		l.running.Go(func() {
			defer outstanding.Add(-1)
			start := time.Now()
			err := l.cluster.put(ctx, "probe", []byte("probe"))
			l.tally.Load().record(start, time.Now(), err)
		})
	}
}

// newTally sends calls that end from now on to a new tally.
func (l *load) newTally() *tally {
	t := newTally(time.Now())
	l.tally.Store(t)
	return t
}

// stop waits for the calls outstanding, so that one that is stuck is counted.
func (l *load) stop() {
	l.ending.Store(true)
	timeout := time.AfterFunc(drainTimeout, l.abort)
	l.running.Wait()
	timeout.Stop()
	l.abort()
}
