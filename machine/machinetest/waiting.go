package machinetest

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// patience is how long AwaitWaiting waits, on a machine that may be very busy.
	patience = time.Minute
	// maxSpins bounds how many times in a row Advance may have to stop after a microsecond.
	maxSpins = 10_000
)

// call is a request until it has an outcome.
type call struct {
	request route.Request
	done    chan route.Outcome
	// due is when a waiting call runs again.
	due base.Time
}

// Advance moves the clock on by d. It stops at each timer and each end of a Wait on the way, so
// every handler runs at its own time, and all have run when it returns.
func (s *Space) Advance(d time.Duration) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if d < 0 {
		s.t.Errorf("machinetest: Advance(%v): a shard's time never goes back", d)
	}
	shard := s.open()
	for end, spins := shard.now.Add(d), 0; shard.now < end; {
		next := s.nextStop(end)
		spins++
		if next > shard.now+1 {
			spins = 0
		}
		if spins > maxSpins {
			s.t.Errorf("machinetest: at %v, a handler keeps setting a timer or waiting for a time that has already come", shard.now.Std())
			return
		}
		shard.now = next
		shard.fireTimers()
		s.wake()
	}
}

func (s *Space) nextStop(end base.Time) base.Time {
	if timer := s.shard.Meta().NextTimer; timer != 0 {
		end = min(end, timer)
	}
	for _, c := range s.waiting {
		end = min(end, c.due)
	}
	return end
}

// AwaitWaiting blocks until at least n calls are parked in a Wait. Use it after starting such calls
// on other goroutines, and before the call or the Advance that is to wake them. It fails the test
// after a minute, so it belongs on the test's own goroutine.
func (s *Space) AwaitWaiting(n int) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		s.mu.Lock()
		waiting := len(s.waiting)
		s.mu.Unlock()
		if waiting >= n {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("machinetest: after %v, %d calls are waiting, not %d", patience, waiting, n)
		}
	}
}

func (s *Space) start(c *call) {
	if !s.attempt(c) {
		s.waiting = append(s.waiting, c)
	}
	s.wake()
}

// attempt runs c once, and reports whether that was the last time.
func (s *Space) attempt(c *call) bool {
	result, err := s.shard.run(&c.request)
	switch {
	case err != nil:
		c.done <- route.Outcome{Err: route.Failed(true, err)}
	case result.Status != wire.Waiting:
		c.done <- route.OutcomeOf(s.shard.machine.Name(), result)
	default:
		_, wait := result.Waited()
		c.due = max(s.shard.now.Add(wait), s.shard.now+1)
		return false
	}
	return true
}

// wake runs waiting calls again, until none is left whose key has changed or whose time has come.
func (s *Space) wake() {
	for {
		for _, key := range s.shard.takeChanged() {
			for _, c := range s.waiting {
				if c.request.Key == key {
					c.due = s.shard.now
				}
			}
		}
		i := slices.IndexFunc(s.waiting, func(c *call) bool { return c.due <= s.shard.now })
		if i < 0 {
			return
		}
		if s.attempt(s.waiting[i]) {
			s.waiting = slices.Delete(s.waiting, i, i+1)
		}
	}
}

// abandon ends c, if it is still waiting.
func (s *Space) abandon(c *call, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.waiting, c); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
		c.done <- route.Outcome{Err: route.Failed(false, cause)}
	}
}
