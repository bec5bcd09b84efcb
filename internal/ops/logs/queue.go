package logs

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxQueuedLines lets a node lose thousands of leaders at once and still say so for each.
	maxQueuedLines = 4096
	// In each waitPeriod, callers wait for their lines to be written for maxWait in all.
	maxWait    = 20 * time.Millisecond
	waitPeriod = time.Second
	// closeTimeout is how long the last lines get to leave.
	closeTimeout = time.Second
)

// line is one write that has yet to be made.
type line struct {
	write func() error
	// tried is closed once write has returned.
	tried chan struct{}
}

// Queue makes writes on a goroutine of its own, in order. When it is full it drops the oldest, since
// the last lines of a log say why it ended. It is safe for concurrent use.
type Queue struct {
	lines  chan line
	report func(dropped uint64) error
	// dropped counts every line that was pushed out of the queue or could not be written.
	dropped   atomic.Uint64
	allowance allowance

	closeOnce sync.Once
	closing   chan struct{}
	// abandoned tells a writer that Close has given up on to write nothing more.
	abandoned atomic.Bool
	done      chan struct{}
}

// NewQueue starts a queue, which the caller closes. report writes a line that says how many others
// were dropped, straight to the destination.
func NewQueue(report func(dropped uint64) error) *Queue {
	q := &Queue{
		lines: make(chan line, maxQueuedLines), report: report,
		closing: make(chan struct{}), done: make(chan struct{}),
	}
	go q.run()
	return q
}

// Dropped returns how many lines have been lost so far.
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }

// Close waits up to closeTimeout for the queued lines. After that a write may still be blocked, but
// no other is begun. Lines that come after Close are discarded.
func (q *Queue) Close() {
	q.closeOnce.Do(func() {
		close(q.closing)
		select {
		case <-q.done:
		case <-time.After(closeTimeout):
			q.abandoned.Store(true)
		}
	})
}

func (q *Queue) put(write func() error) {
	next := line{write, make(chan struct{})}
	q.push(next)
	wait := q.allowance.left()
	if wait <= 0 {
		return
	}
	began := time.Now()
	select {
	case <-next.tried:
	case <-q.done:
	case <-time.After(wait):
	}
	q.allowance.spend(time.Since(began))
}

func (q *Queue) push(next line) {
	for {
		select {
		case q.lines <- next:
			return
		default:
		}
		select {
		case <-q.lines:
			q.dropped.Add(1)
		default:
		}
	}
}

func (q *Queue) run() {
	defer close(q.done)
	var reported uint64
	for {
		next, ok := q.take()
		if q.abandoned.Load() {
			return
		}
		dropped := q.dropped.Load()
		if dropped > reported && q.report(dropped-reported) == nil {
			reported = dropped
		}
		if !ok || q.abandoned.Load() {
			return
		}
		if next.write() != nil {
			q.dropped.Add(1)
		}
		close(next.tried)
	}
}

// take waits for a line. It returns false once the queue is both closed and empty.
func (q *Queue) take() (line, bool) {
	select {
	case next := <-q.lines:
		return next, true
	case <-q.closing:
	}
	select {
	case next := <-q.lines:
		return next, true
	default:
		return line{}, false
	}
}

// allowance is the time that callers may still spend waiting in the current waitPeriod.
type allowance struct {
	mu    sync.Mutex
	since time.Time
	spent time.Duration
}

func (a *allowance) left() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.since) >= waitPeriod {
		a.since, a.spent = time.Now(), 0
	}
	return maxWait - a.spent
}

func (a *allowance) spend(waited time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent += waited
}
