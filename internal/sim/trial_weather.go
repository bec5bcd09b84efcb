package sim

import (
	"math"
	"strings"
	"time"
)

const (
	// lullTimeouts is how many election timeouts it takes to recover from a storm. The longest part
	// is a client's noticing that a node is silent.
	lullTimeouts = 6
	// maxStalls bounds the rounds in which every call waits. A waiting call runs again every ten
	// minutes, so this is over a day, unless timers keep the rounds short.
	maxStalls = 150
)

// weather alternates storms and lulls until the test is over, and skips the time in which nothing
// is due. Storms grow rare while the test only waits, so that a long wait is cheap.
func (t *Trial) weather() {
	w, lull := t.w, lullTimeouts*t.w.electionTimeout()
	t.inStorms(w.faultEvery, w.strike)
	t.inStorms(w.changeEvery, func() { w.operator.ask(w.operator.change, nil) })
	for stalls := 0; !t.over(); {
		began := w.now
		if w.rand.IntN(1+stalls) == 0 {
			w.say("a storm begins")
			w.calm = false
			w.runUntil(w.storm, t.over)
			w.endFaults()
		}
		w.runUntil(lull, t.over)
		if !t.over() && w.now-t.stirred >= lull/2 {
			t.skip()
		}
		stalls++
		if t.resumed > began {
			stalls = 0
		}
		if stalls > maxStalls && len(t.alarms) == 0 {
			t.failStalled()
		}
	}
}

func (t *Trial) inStorms(every time.Duration, do func()) {
	t.w.after(t.w.about(every), func() {
		if !t.w.calm {
			do()
		}
		t.inStorms(every, do)
	})
}

// skip moves the clock to just before the next thing that is due, unless a call is under way. To
// the nodes it is as if all had been suspended.
func (t *Trial) skip() {
	w, next := t.w, time.Duration(math.MaxInt64)
	if !w.operator.idle() {
		return
	}
	for _, at := range t.alarms {
		next = min(next, at)
	}
	for _, call := range t.calls {
		until, held := call.client.router.Held(call.Call)
		if !held {
			return
		}
		next = min(next, until)
	}
	// Leaders have alarms for their timers, and for the times that waiting calls have asked for.
	for _, n := range w.nodes {
		if n.life == nil {
			continue
		}
		if at, set := n.life.host.NextAlarm(); set {
			next = min(next, time.Duration(at-epoch)*time.Microsecond)
		}
	}
	// What is left is time for a storm to gather.
	next -= 2 * w.electionTimeout()
	if next > w.now {
		w.say("nothing is due for %v", next-w.now)
		w.now = next
	}
}

func (t *Trial) failStalled() {
	var calls []string
	for _, call := range t.calls {
		calls = append(calls, describeCall(call.Request.Operation, call.Request.Key, call.Request.Argument))
	}
	t.w.fail("no call has returned for %v of simulated time. If that is meant, Sleep through it. These are waiting:\n\t%s",
		(t.w.now - t.resumed).Round(time.Second), strings.Join(calls, "\n\t"))
}
