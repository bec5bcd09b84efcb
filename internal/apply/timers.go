package apply

import (
	"cmp"
	"fmt"
	"strings"
	"unique"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// maxFired bounds the timers that one entry fires, so that commands get a turn when many are due.
// Replicas must agree on it, so it changes only with the log's format version.
const maxFired = 1024

// timer is one of a key's timers. A due time of zero means that it is not set.
type timer struct {
	key, name string
	due       base.Time
}

func compareNames(a, b timer) int {
	return cmp.Or(strings.Compare(a.key, b.key), strings.Compare(a.name, b.name))
}

// timers indexes all of a shard's timers in memory. After a start, a snapshot, a split or a merge, the first entry
// that needs the index reads it from the state DB, so those steps take no longer when there are many timers.
type timers struct {
	byKey, byDue *btree.BTreeG[timer]
	// unknown names a timer that this build has no handler for, if there is one.
	unknown string
}

func newTimers() *timers {
	const degree = 16
	return &timers{
		byKey: btree.NewG(degree, func(a, b timer) bool { return compareNames(a, b) < 0 }),
		byDue: btree.NewG(degree, func(a, b timer) bool { return a.due < b.due || a.due == b.due && compareNames(a, b) < 0 }),
	}
}

// set sets t or, if its due time is zero, removes it. It reports whether that changed anything.
func (ts *timers) set(t timer) bool {
	old, was := ts.byKey.Delete(t)
	if was {
		ts.byDue.Delete(old)
	}
	if t.due != 0 {
		ts.byKey.ReplaceOrInsert(t)
		ts.byDue.ReplaceOrInsert(t)
	}
	return old.due != t.due
}

// of returns the key's timers, by name.
func (ts *timers) of(key []byte) (found []timer) {
	if ts != nil {
		ts.byKey.AscendGreaterOrEqual(timer{key: string(key)}, func(t timer) bool {
			if t.key == string(key) {
				found = append(found, t)
			}
			return t.key == string(key)
		})
	}
	return found
}

// first returns the timer that is due first, or the zero timer.
func (ts *timers) first() (t timer) {
	if ts != nil {
		t, _ = ts.byDue.Min()
	}
	return t
}

// loadTimers reads the timers from the state DB unless they are in memory. Afterwards s.timers is nil only if there
// are none.
func (s *Shard) loadTimers(db *statedb.DB) error {
	if s.timers != nil || s.meta.NextTimer == 0 {
		return nil
	}
	s.timers = newTimers()
	return db.KeyRecords(wire.Timer, s.meta.Space.ID, s.meta.Span, func(a statedb.KeyRecord) {
		s.keepTimer(timer{strings.Clone(s.meta.Space.Key(a.Position)), unique.Make(a.Name).Value(), a.Time})
	})
}

func (s *Shard) keepTimer(t timer) bool {
	if t.due != 0 && (s.machine == nil || s.machine.Timer(t.name) == nil) {
		s.timers.unknown = t.name
	}
	return s.timers.set(t)
}

// setTimer sets or cancels a timer. It must follow loadTimers.
func (s *Shard) setTimer(t timer) {
	if s.timers == nil {
		s.timers = newTimers()
	}
	if s.keepTimer(t) {
		s.dirty.PutKeyRecord(cache.KeyRecordID{Kind: wire.Timer, Key: t.key, Name: t.name}, cache.KeyRecord{Time: t.due})
		s.meta.NextTimer = s.timers.first().due
	}
}

// lackedTimer returns an error if the shard has a timer for which this build has no handler.
func (s *Shard) lackedTimer() error {
	if s.timers == nil || s.timers.unknown == "" {
		return nil
	}
	return fmt.Errorf("this node's build lacks timer %q of machine %q", s.timers.unknown, s.meta.Space.Machine)
}

// TimersOverdue reports whether timers may still be due, as happens when an entry has fired its limit of maxFired.
func (m Meta) TimersOverdue() bool { return m.NextTimer != 0 && m.NextTimer <= m.Time }

// fireTimers begins an entry by firing the timers that its stamp has reached.
func (s *Shard) fireTimers(t *tx) {
	s.meta.NextTimer = s.timers.first().due
	for fired := 0; fired < maxFired && s.meta.TimersOverdue() && t.fault == nil; fired++ {
		s.fire(t, s.timers.first())
	}
}

// fireTimersOf fires the due timers of the key that t has begun, however many other timers are waiting. A command
// thus never sees its key as it was before a timer that is already due.
func (s *Shard) fireTimersOf(t *tx) {
	for key := t.key; s.meta.TimersOverdue() && t.fault == nil; t.begin(key) {
		var first timer
		for _, own := range s.timers.of(key) {
			if own.due <= s.meta.Time && (first.due == 0 || own.due < first.due) {
				first = own
			}
		}
		if first.due == 0 {
			return
		}
		s.fire(t, first)
	}
}

// fire unsets a timer and runs its handler. The timer is spent whatever the handler does.
func (s *Shard) fire(t *tx, due timer) {
	s.setTimer(timer{key: due.key, name: due.name})
	t.begin([]byte(due.key))
	if result := t.run(s.machine.Timer(due.name), nil); result.Status != wire.OK {
		why := string(result.Value)
		if result.Status == wire.Failed {
			_, why = result.Failure()
		} else if result.Status == wire.Waiting {
			why = "a timer's handler cannot wait"
		}
		t.misfired = &Misfire{Key: due.key, Timer: due.name, Why: why}
	}
}

// Misfire describes a timer whose handler failed. It is reported in the Outcome, since a timer has no caller to
// tell.
type Misfire struct {
	Key, Timer, Why string
}

// SetTimer implements definition.Store. A timer is never due in the entry that sets it, so that a handler
// which sets itself again cannot hold up the shard.
func (t *tx) SetTimer(name string, at base.Time) {
	t.changeTimer(name, max(at, t.Now()+1))
}

func (t *tx) CancelTimer(name string) {
	t.mustBeCommand()
	if t.shard.meta.NextTimer != 0 || len(t.timers) > 0 {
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

// keepTimers moves the command's changes of timers to the shard.
func (t *tx) keepTimers() {
	if t.writes.Cleared {
		for _, old := range t.shard.timers.of(t.key) {
			t.shard.setTimer(timer{key: old.key, name: old.name})
		}
	}
	for _, changed := range t.timers {
		t.shard.setTimer(changed)
	}
}
