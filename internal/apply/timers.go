package apply

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// timer is one of a key's timers. A due time of zero means that it is not set.
type timer struct {
	key, name string
	due       base.Time
}

// builtIn reports whether the timer is a delayed message's. It is no part of its key's state: the key's calls do not wait
// for it, and deleting the key does not cancel it.
func (t timer) builtIn() bool { return t.name >= wire.BuiltInTimers }

func compareNames(a, b timer) int {
	return cmp.Or(strings.Compare(a.key, b.key), strings.Compare(a.name, b.name))
}

func dueBefore(a, b timer) bool { return a.due < b.due || a.due == b.due && compareNames(a, b) < 0 }

// timers indexes a shard's timers in memory. After a start, a snapshot, a split or a merge, the first entry
// that needs the index reads it from the state DB, so those steps take no longer when there are many timers.
// Its methods answer for the timers that it has no room for too: see storedtimers.go.
type timers struct {
	byKey, byDue *btree.BTreeG[timer]
	// bytes is about their memory, and count how many timers there are, absent or not.
	bytes, count int
	absent       absentTimers
	// unknown names a timer that this build has no handler for, if there is one.
	unknown string
}

const timersDegree = 16

func newTimers() *timers {
	return &timers{
		byKey: btree.NewG(timersDegree, func(a, b timer) bool { return compareNames(a, b) < 0 }),
		byDue: btree.NewG(timersDegree, dueBefore),
	}
}

// set sets t or, if its due time is zero, removes it. It reports whether that changed anything.
func (ts *timers) set(t timer) bool {
	was := ts.due(t)
	if was == t.due {
		return false
	}
	if was != 0 {
		ts.unindex(t)
		ts.count--
	}
	if t.due != 0 {
		ts.index(t)
		ts.count++
	}
	return true
}

func (ts *timers) index(t timer) {
	ts.byKey.ReplaceOrInsert(t)
	ts.byDue.ReplaceOrInsert(t)
	ts.bytes += t.memory()
}

// unindex drops the timer with t's key and name, if the index has it.
func (ts *timers) unindex(t timer) {
	if old, found := ts.byKey.Delete(t); found {
		ts.byDue.Delete(old)
		ts.bytes -= old.memory()
	}
}

// due returns the time for which the timer with t's key and name is set, or zero.
func (ts *timers) due(t timer) base.Time {
	if ts == nil {
		return 0
	}
	if set, found := ts.byKey.Get(t); found {
		return set.due
	}
	return ts.absent.due(t)
}

// of returns the key's timers by name, but for the built-in ones.
func (ts *timers) of(key []byte) (found []timer) {
	if ts == nil {
		return nil
	}
	ts.byKey.AscendGreaterOrEqual(timer{key: string(key)}, func(t timer) bool {
		own := t.key == string(key) && !t.builtIn()
		if own {
			found = append(found, t)
		}
		return own
	})
	return ts.absent.addTo(found, key)
}

// first returns the timer that is due first, or the zero timer.
func (ts *timers) first() timer { return ts.firstFrom(new(timer), func(timer) bool { return false }) }

// firstFrom returns the first timer in the order of due times, from a place on, that is not hidden. It moves the place
// up over those that are.
func (ts *timers) firstFrom(place *timer, hidden func(timer) bool) (first timer) {
	for ts != nil {
		ts.byDue.AscendGreaterOrEqual(*place, func(t timer) bool {
			if ts.absent.any && !dueBefore(t, ts.absent.from) {
				return false // An absent one may come before it.
			}
			*place = t
			if !hidden(t) {
				first = t
			}
			return first.due == 0
		})
		if first.due != 0 || !ts.absent.any {
			break
		}
		ts.readSoonest()
	}
	return first
}

func (s *Shard) keepTimer(t timer) bool {
	s.noteHandler(t)
	return s.timers.set(t)
}

// noteHandler looks whether this build has a handler for a timer that is set.
func (s *Shard) noteHandler(t timer) {
	if t.due != 0 && !t.builtIn() && (s.machine == nil || s.machine.Timer(t.name) == nil) {
		s.timers.unknown = t.name
	}
}

// setTimer sets or cancels a timer. It must follow loadTimers.
func (s *Shard) setTimer(t timer) {
	if s.timers == nil {
		s.timers = newTimers()
	}
	if s.keepTimer(t) {
		s.dirty.PutKeyRecord(t.id(), cache.KeyRecord{Time: t.due})
		s.meta.NextTimer = s.timers.first().due
	}
}

// lackedTimer returns an error if the shard has a timer for which this build has no handler. The replica then cannot
// run commands as the others do.
func (s *Shard) lackedTimer() error {
	if s.timers == nil || s.timers.unknown == "" {
		return nil
	}
	return fmt.Errorf("this node's build lacks timer %q of machine %q", s.timers.unknown, s.meta.Space.Machine)
}

// TimersOverdue reports whether timers may still be due, as happens when an entry has fired its limit of maxFired.
func (m Meta) TimersOverdue() bool { return m.NextTimer != 0 && m.NextTimer <= m.Time }
