package node

import (
	"sync"
	"time"

	"github.com/shardd/shardd/internal/waiting"
)

// loop runs events one at a time on one goroutine, in the order in which they were posted.
//
// Its queue has no bound of its own, so that posting never blocks. Each source has one: frames and
// parcels hold a byte budget, a job or snapshot is one that the host handed out, and any other
// event has a caller that waits for it.
type loop struct {
	wake waiting.Signal
	// halted belongs to the loop's goroutine.
	halted bool

	mu     sync.Mutex
	events []func()
}

func newLoop() *loop { return &loop{wake: waiting.NewSignal()} }

// Post queues an event.
func (l *loop) Post(event func()) {
	l.mu.Lock()
	l.events = append(l.events, event)
	l.mu.Unlock()
	l.wake.Raise()
}

// call runs an event and waits for it.
func (l *loop) call(event func()) {
	ran := make(chan struct{})
	l.Post(func() {
		event()
		close(ran)
	})
	<-ran
}

// halt makes run return once the events posted so far have run.
func (l *loop) halt() { l.Post(func() { l.halted = true }) }

// run takes turns until it is halted. A turn runs every event that waits, then tick if one is due,
// then flush. So batches grow with the load, and a lone event waits for nothing.
//
// Ticks that fall due during a stall are dropped. Delivered in a burst, they would time out leaders
// whose heartbeats are only waiting to be read.
func (l *loop) run(interval time.Duration, tick, flush func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var events []func()
	for !l.halted {
		flush()
		due := false
		select {
		case <-l.wake:
		case <-ticker.C:
			due = true
		}
		l.mu.Lock()
		events, l.events = l.events, events[:0]
		l.mu.Unlock()
		for _, event := range events {
			event()
		}
		clear(events)
		if due {
			tick()
		}
	}
}
