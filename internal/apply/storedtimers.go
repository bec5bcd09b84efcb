package apply

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unique"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// A shard can have more timers than its node has memory for. Its index then holds only those that are due first, and
// those that have been set since the last checkpoint. The others are absent, and are looked up in the state DB.

const (
	// timerMemory is about what a timer takes in the index, besides its key.
	timerMemory = 140
	// timersPerRead is the most timers that are passed over for each one that is read in ahead of its time. Finding
	// the first means reading them all, so a shard with very many is allowed a larger index.
	timersPerRead = 64
)

func (t timer) memory() int { return timerMemory + len(t.key) }

func (t timer) id() cache.KeyRecordID {
	return cache.KeyRecordID{Kind: wire.Timer, Key: t.key, Name: t.name}
}

// absentTimers is what an index knows of the timers that it lacks.
type absentTimers struct {
	shard *Shard
	db    *statedb.DB
	// any is set if there may be some. None is due before from.
	any  bool
	from timer
	// fault is the first error in reading them.
	fault error
}

// TimerBytes is about the memory that the index of timers takes.
func (s *Shard) TimerBytes() int {
	if s.timers == nil {
		return 0
	}
	return s.timers.bytes
}

// loadTimers readies the index for use. Afterwards s.timers is nil only if there are no timers.
func (s *Shard) loadTimers(db *statedb.DB) error {
	if s.timers != nil {
		s.timers.absent.db = db
	}
	if s.timers != nil || s.meta.NextTimer == 0 {
		return s.timers.err()
	}
	s.timers = newTimers()
	// A running replica has stored all its changes by now, but a recovery stores none.
	for _, layer := range [...]*cache.Layer{&s.saving, &s.dirty} {
		for id, a := range layer.KeyRecords() {
			if id.Kind == wire.Timer && s.meta.Span.Contains(s.meta.Space.Position(id.Key)) {
				s.keepTimer(timer{id.Key, id.Name, a.Time})
			}
		}
	}
	s.timers.absent = absentTimers{shard: s, db: db, any: true}
	s.timers.readSoonest()
	return s.timers.err()
}

// err returns the storage fault that has made the index unusable, if any. ts may be nil.
func (ts *timers) err() error {
	if ts == nil {
		return nil
	}
	return ts.absent.fault
}

// unsavedTimer reports whether the state DB may be out of date on a timer. The index never is.
func (s *Shard) unsavedTimer(t timer) bool {
	_, dirty := s.dirty.KeyRecords()[t.id()]
	_, saving := s.saving.KeyRecords()[t.id()]
	return dirty || saving
}

// room returns how many bytes of stored timers the index may hold.
func (ts *timers) room(s *Shard) int {
	if s.timerRoom == 0 {
		return math.MaxInt
	}
	return max(s.timerRoom, ts.count/timersPerRead*timerMemory)
}

// readSoonest brings the absent timers that are due first into the index.
func (ts *timers) readSoonest() {
	a, s := &ts.absent, ts.absent.shard
	soonest, room := btree.NewG(timersDegree, dueBefore), ts.room(s)
	a.any, ts.count = false, ts.byKey.Len()
	err := a.db.KeyRecords(wire.Timer, s.meta.Space.ID, s.meta.Span, func(stored statedb.KeyRecord) bool {
		t := timer{s.meta.Space.Key(stored.Position), stored.Name, stored.Time}
		if ts.byKey.Has(t) || s.unsavedTimer(t) {
			return true
		}
		ts.count++
		s.noteHandler(t)
		if a.any && dueBefore(a.from, t) {
			return true
		}
		soonest.ReplaceOrInsert(timer{strings.Clone(t.key), unique.Make(t.name).Value(), t.due})
		room -= t.memory()
		for room < 0 && soonest.Len() > 1 {
			a.from, a.any = soonest.DeleteMax()
			room += a.from.memory()
		}
		return true
	})
	a.fault = errors.Join(a.fault, err)
	for t := range soonest.Ascend {
		ts.index(t)
	}
}

// shedTimers drops from the index the stored timers that are due last, until it is within its room.
func (s *Shard) shedTimers() {
	ts := s.timers
	if ts == nil {
		return
	}
	var shed []timer
	excess := ts.bytes - ts.room(s)
	for t := range ts.byDue.Descend {
		if excess <= 0 {
			break
		}
		if !s.unsavedTimer(t) {
			shed, excess = append(shed, t), excess-t.memory()
		}
	}
	for _, t := range shed {
		ts.unindex(t)
		if a := &ts.absent; !a.any || dueBefore(t, a.from) {
			a.shard, a.any, a.from = s, true, t
		}
	}
}

// due returns the time for which a timer that is not in the index is set, or zero.
func (a *absentTimers) due(t timer) base.Time {
	if !a.any || a.shard.unsavedTimer(t) {
		return 0
	}
	stored, err := a.db.KeyRecord(wire.Timer, a.stored(t.key), t.name)
	a.fault = errors.Join(a.fault, err)
	return stored.Time
}

// addTo returns all of a key's timers by name, given those that are in the index.
func (a *absentTimers) addTo(indexed []timer, key []byte) []timer {
	if !a.any {
		return indexed
	}
	err := a.db.RecordsOfKey(wire.Timer, a.stored(string(key)), wire.BuiltInTimers, func(stored statedb.KeyRecord) bool {
		t := timer{string(key), unique.Make(stored.Name).Value(), stored.Time}
		if !a.shard.unsavedTimer(t) && !slices.Contains(indexed, t) {
			indexed = append(indexed, t)
		}
		return true
	})
	a.fault = errors.Join(a.fault, err)
	slices.SortFunc(indexed, compareNames)
	return indexed
}

func (a *absentTimers) stored(key string) statedb.Key {
	space := a.shard.meta.Space
	return statedb.Key{Space: space.ID, Position: space.Position(key)}
}
