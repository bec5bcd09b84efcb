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

// timer is one of a key's timers. A due time of zero means that it is not set.
type timer struct {
	key, name string
	due       base.Time
}

func compareNames(a, b timer) int {
	return cmp.Or(strings.Compare(a.key, b.key), strings.Compare(a.name, b.name))
}

func dueBefore(a, b timer) bool { return a.due < b.due || a.due == b.due && compareNames(a, b) < 0 }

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
		byDue: btree.NewG(degree, dueBefore),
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

// due returns the time for which the timer with t's key and name is set, or zero.
func (ts *timers) due(t timer) base.Time {
	if ts == nil {
		return 0
	}
	set, _ := ts.byKey.Get(t)
	return set.due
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
