package apply

import (
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// maxFired bounds the timers that one entry fires, so that commands get a turn when many are due.
	// Replicas must agree on it, so it changes only with the log's format version.
	maxFired = 1024

	// A timer whose handler cannot be run is put off by minPutOff, or by putOffPerTimer for each timer of its shard if
	// that is longer. A shard thus tries at most a thousand of them a second.
	minPutOff      = 5 * time.Second
	putOffPerTimer = time.Millisecond
)

// Misfire describes a timer whose handler failed, or could not be run. A timer has no caller to tell.
type Misfire struct {
	Key, Timer, Why string
	// Again is when the timer will be tried again, or zero if it is spent.
	Again base.Time
}

// fireTimers begins an entry by firing the timers that its stamp has reached. They take about half of a delta at most.
func (t *tx) fireTimers() {
	for fired := 0; fired < maxFired && t.meta().TimersOverdue() && t.fault == nil; fired++ {
		if e := t.evaluation; e != nil && 2*e.bytes() >= e.maxBytes || t.full() {
			return
		}
		t.fire(t.firstTimer())
	}
}

// fireKeyTimers fires the due timers of the key that t has begun, however many other timers are waiting. A command
// thus never sees its key as it was before a timer that is already due. It reports false if the command must wait for
// the next delta, because they have filled this one.
func (t *tx) fireKeyTimers() bool {
	for key := t.key; !t.unstamped && t.meta().TimersOverdue() && t.fault == nil && !t.full(); t.begin(key) {
		var first timer
		for _, own := range t.keyTimers() {
			if own.due <= t.meta().Time && (first.due == 0 || own.due < first.due) {
				first = own
			}
		}
		if first.due == 0 {
			break
		}
		t.fire(first)
	}
	return !t.full()
}

// fire unsets a timer and runs its handler. The timer is spent whatever the handler does, unless there is no room
// for what it writes.
func (t *tx) fire(due timer) {
	if t.evaluation != nil {
		t.evaluation.begun = true
	}
	t.begin([]byte(due.key))
	if due.builtIn() {
		t.postDelayed(due)
		return
	}
	if l := t.lock(); l != nil {
		t.suspend(due, l)
		return
	}
	op := t.shard.machine.Timer(due.name)
	if op == nil {
		t.putOff(due, fmt.Sprintf("the leader's build of machine %q has no handler for it", t.shard.machine.Name()))
		return
	}
	if why := t.barred(due.name, false); why != "" {
		t.putOff(due, why)
		return
	}
	t.putTimer(timer{key: due.key, name: due.name})
	if result := t.runTimer(op, due); result.LackedRoom() {
		t.putOff(due, string(result.Value))
	} else if t.mail.obstacle != "" {
		t.putOff(due, "its handler cannot send: "+t.mail.obstacle)
	} else if result.Status != wire.OK {
		why := string(result.Value)
		if result.Status == wire.Failed {
			_, why = result.Failure()
		} else if result.Status == wire.Waiting {
			why = "a timer's handler cannot wait"
		}
		t.misfired = &Misfire{Key: due.key, Timer: due.name, Why: why}
	}
}

func (t *tx) runTimer(op *definition.Operation, due timer) wire.Result {
	if e := t.evaluation; e != nil {
		e.firing, t.mail.unattended = &due, true
		defer func() { e.firing, t.mail.unattended = nil, false }()
	}
	return t.runHandler(op, nil)
}

// putOff sets a timer for later, since a leader cannot run its handler now. Nothing else then has to wait for it.
func (t *tx) putOff(due timer, why string) {
	delay := minPutOff
	if all := t.shard.timers; all != nil {
		delay = max(delay, time.Duration(all.count)*putOffPerTimer)
	}
	due.due = t.meta().Time.Add(delay)
	t.putTimer(due)
	t.evaluation.putOff = &Misfire{Key: due.key, Timer: due.name, Why: why, Again: due.due}
	if due.builtIn() {
		t.evaluation.putOff.Timer = "(delayed message)"
	}
}

// SetTimer implements definition.Store. A timer is never due in the entry that sets it, so that a handler
// which sets itself again cannot hold up the shard.
func (t *tx) SetTimer(name string, at base.Time) {
	t.changeTimer(name, max(at, t.Now()+1))
}

func (t *tx) CancelTimer(name string) {
	t.mustBeCommand()
	if t.meta().NextTimer != 0 || len(t.timers) > 0 || t.intent != nil {
		t.changeTimer(name, 0)
	}
}

func (t *tx) changeTimer(name string, due base.Time) {
	t.mustBeCommand()
	for i := range t.timers {
		if t.timers[i].name == name {
			t.timers[i].due = due
			return
		}
	}
	t.timers = append(t.timers, timer{string(t.key), name, due})
}

// keepTimers keeps the command's changes of timers.
func (t *tx) keepTimers() {
	if t.writes.Cleared {
		for _, old := range t.keyTimers() {
			t.putTimer(timer{key: old.key, name: old.name})
		}
	}
	for _, changed := range t.timers {
		t.putTimer(changed)
	}
}
