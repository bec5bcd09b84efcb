package watch

import (
	"time"

	"github.com/shardd/shardd/internal/base"
)

const (
	// patience is how long woken commands have to take what there is, before others are woken beside them. It is
	// a little under the usual tick, since alarms ring at ticks.
	patience = 75 * time.Millisecond
	// maxCredit is more watches than any node holds.
	maxCredit = 1 << 24
)

// turns paces the waking of a key's commands that would write. A probe shows that there is something to take,
// and not how much, so the number that are woken is tied to the number of writes:
//
//   - Each write to the key earns one wake-up, so a burst of jobs reaches as many consumers at once.
//   - While commands are taking turns a write earns two, so what one write has made, or what the passing of time
//     has freed, reaches twice as many with each round trip.
//   - Woken clients may be dead or slow. So each time that patience runs out, twice as many are woken as the
//     time before.
//
// It all starts afresh as soon as nothing is left to take.
type turns[Caller any] struct {
	// credit is how many more may be woken.
	credit int
	// extra is the credit that was given when patience last ran out.
	extra int
	// pause is set while commands are taking turns.
	pause alarm[*line[Caller]]
}

func (ts *turns[Caller]) underWay() bool { return ts.pause.at != 0 }

// spent reports whether no more commands may be woken for now.
func (ts *turns[Caller]) spent() bool { return ts.underWay() && ts.credit == 0 }

func (ts *turns[Caller]) earn(writes int) {
	if ts.underWay() {
		writes *= 2
	}
	ts.credit = min(ts.credit+writes, maxCredit)
}

// giveTurns wakes as many of a class as its key has credit for. The rest stay in doubt.
func (t *Table[Caller]) giveTurns(c *class[Caller], now base.Time, woken []*Watch[Caller]) []*Watch[Caller] {
	ts := &c.line.turns
	if !ts.underWay() {
		ts.credit = max(ts.credit, 1)
		t.held.pauses.set(&ts.pause, now.Add(patience))
	}
	if ts.credit > 0 {
		c.line.commands.pushBack(&c.place) // Other classes have the next turns.
	}
	for ts.credit > 0 && !c.watches.empty() {
		ts.credit--
		woken = append(woken, t.remove(c.watches.first.value))
	}
	return woken
}

func (t *Table[Caller]) losePatience(l *line[Caller], now base.Time) {
	ts := &l.turns
	ts.extra = min(max(2*ts.extra, 1), maxCredit)
	ts.credit = min(ts.credit+ts.extra, maxCredit)
	t.held.pauses.set(&ts.pause, now.Add(patience))
	t.review(l)
}

func (t *Table[Caller]) endTurns(l *line[Caller]) {
	l.turns.credit, l.turns.extra = 0, 0
	t.held.pauses.set(&l.turns.pause, 0)
}
