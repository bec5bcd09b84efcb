package node

import (
	"context"
	"sync"
	"time"
)

// loop runs events one at a time on one goroutine, in the order in which they were posted.
//
// Its queue has no bound of its own, so that posting never blocks. Each source has one: frames and
// parcels hold a byte budget, a job or snapshot is one that the host handed out, and any other
// event has a caller that waits for it.
type loop struct {
	wake chan struct{}
	// halted ends when the loop is to run nothing more.
	halted context.Context
	halt   context.CancelFunc
	done   chan struct{}

	mu     sync.Mutex
	events []func()
	closed bool
}

func newLoop() *loop {
	l := &loop{wake: make(chan struct{}, 1), done: make(chan struct{})}
	l.halted, l.halt = context.WithCancel(context.Background())
	return l
}

// Post queues an event. After the loop has stopped it does nothing.
func (l *loop) Post(event func()) {
	l.mu.Lock()
	first := len(l.events) == 0
	if !l.closed {
		l.events = append(l.events, event)
	}
	l.mu.Unlock()
	if first {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

// call runs an event and waits for it. It reports false if the loop stopped without running it.
func (l *loop) call(event func()) bool {
	ran := make(chan struct{})
	l.Post(func() {
		event()
		close(ran)
	})
	select {
	case <-ran:
		return true
	case <-l.done:
	}
	select {
	case <-ran:
		return true
	default:
		return false
	}
}

// run takes turns until it is halted. A turn runs every event that waits, then tick if one is due,
// then flush. So batches grow with the load, and a lone event waits for nothing.
//
// Ticks that fall due during a stall are dropped. Delivered in a burst, they would time out leaders
// whose heartbeats are only waiting to be read.
func (l *loop) run(interval time.Duration, tick, flush func()) {
	defer close(l.done)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	halted := l.halted.Done()
	var events []func()
	flush()
	for {
		due, closing := false, false
		select {
		case <-l.wake:
		case <-ticker.C:
			due = true
		case <-halted:
			closing = true
		}
		l.mu.Lock()
		events, l.events, l.closed = l.events, events[:0], closing
		l.mu.Unlock()
		if closing {
			return
		}
		for _, event := range events {
			event()
		}
		clear(events)
		if due {
			tick()
		}
		flush()
	}
}
