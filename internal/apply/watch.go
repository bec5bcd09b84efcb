package apply

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/probe"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// maxChangedFields bounds the fields that one change names. Past it, all of the key counts as changed.
const maxChangedFields = 4096

// seenRevision returns the revision that a handler which chose to wait saw. The caller checks t.fault.
func (t *tx) seenRevision() base.Revision {
	seen, err := t.revision()
	t.fault = errors.Join(t.fault, err)
	return seen
}

func (t *tx) waitFor(until base.Time) time.Duration {
	if now := max(t.meta().Time, t.clock); until != 0 && until < now.Add(wire.MaxWait) {
		return time.Duration(max(until, now)-now) * time.Microsecond
	}
	return wire.MaxWait
}

// watches is the keys for whose change a call is waiting on this replica. It is not part of the replicated state.
type watches struct {
	keys map[string]*watchedKey
	// changed is those that have changed since TakeChanges was called.
	changed []*watchedKey
}

type watchedKey struct {
	change probe.Change
	// derived has what waiting handlers have derived from the key, as of the last call of TakeChanges.
	derived []derivedValue
}

type derivedValue struct {
	query *definition.Operation
	hash  [sha256.Size]byte
}

// derivedField is the name under which a derived value is read and changed. No stored field's begins with a zero.
func derivedField(query *definition.Operation) string { return "\x00" + query.Name }

// Watched is the result of Watch.
type Watched uint8

const (
	// NotOwned means that the key is another shard's, and is not watched.
	NotOwned Watched = iota
	// Changed means that the key's revision already differs from the one that was seen.
	Changed
	// Held means that it does not.
	Held
	// Answered means that another call has got a result under the idempotency key.
	Answered
)

// Watch has TakeChanges report a key's changes from now on, and compares the key with the revision that a handler saw.
// idempotencyKey is that of the handler's call, and may be empty. An error is a storage fault.
func (s *Shard) Watch(db *statedb.DB, key []byte, seen base.Revision, idempotencyKey []byte) (Watched, error) {
	t := &tx{shard: s, db: db}
	if !t.begin(key) {
		return NotOwned, nil
	}
	if wire.Obstructed(seen) {
		return s.watchObstacle(db, key, seen)
	}
	var record cache.KeyRecord
	if len(idempotencyKey) > 0 {
		record = t.keyRecord(cache.KeyRecordID{Kind: wire.IdempotencyRecord, Key: string(key), Name: string(idempotencyKey)})
	}
	revision, err := t.revision()
	if err := errors.Join(err, t.fault); err != nil {
		return NotOwned, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	s.watches.add(key)
	if record.Time > s.meta.Time {
		return Answered, nil
	}
	if revision != seen {
		return Changed, nil
	}
	return Held, nil
}

// WatchHolder is Watch for a transaction that has been told to wait for another. If a third has the key by now, that may be
// an older one, and waiting for it could close a circle.
func (s *Shard) WatchHolder(db *statedb.DB, key, holder []byte) (Watched, error) {
	watched, err := s.Watch(db, key, wire.AwaitsTurn, nil)
	if watched == Held && !bytes.Equal(s.unsettled.agenda.Lock(key).ID.Tag(), holder) {
		watched = Changed
	}
	return watched, err
}

// watchObstacle is Watch for a call that waits for a key's lock or its outbox.
func (s *Shard) watchObstacle(db *statedb.DB, key []byte, awaits base.Revision) (Watched, error) {
	if err := s.loadAgenda(db); err != nil {
		return NotOwned, err
	}
	s.watches.add(key)
	if awaits != wire.AwaitsOutbox && s.unsettled.agenda.Lock(key) == nil {
		return Changed, nil
	}
	if awaits == wire.AwaitsLock {
		s.unsettled.lines.plainWaits(string(key))
	}
	return Held, nil
}

func (ws *watches) add(key []byte) {
	if ws.keys == nil {
		ws.keys = map[string]*watchedKey{}
	}
	if ws.keys[string(key)] == nil {
		w := &watchedKey{change: probe.Change{Key: string(key)}}
		ws.keys[w.change.Key] = w
	}
}

// Unwatch undoes Watch.
func (s *Shard) Unwatch(key string) {
	delete(s.watches.keys, key)
	if len(s.watches.keys) == 0 {
		s.watches.keys = nil
	}
}

// changeOf returns the change of a key that is about to be added to.
func (ws *watches) changeOf(w *watchedKey) *probe.Change {
	if w.change.Writes == 0 && len(w.change.IdempotencyKeys) == 0 && !w.change.Freed {
		ws.changed = append(ws.changed, w)
	}
	return &w.change
}

// noticeWrite is called when a handler's writes to a key are applied.
func (ws *watches) noticeWrite(key []byte, writes *cache.Change) {
	w := ws.keys[string(key)]
	if w == nil {
		return
	}
	change := ws.changeOf(w)
	change.Writes++
	change.Whole = change.Whole || writes.Cleared
	for f := range writes.Fields.All() {
		change.Whole = change.Whole || len(change.Fields) == maxChangedFields
		if change.Whole {
			change.Fields = nil
			return
		}
		change.Fields = append(change.Fields, f.Name)
	}
}

// noticeFreed is called when a key is unlocked, or its outbox gets shorter.
func (ws *watches) noticeFreed(key string) {
	if w := ws.keys[key]; w != nil {
		ws.changeOf(w).Freed = true
	}
}

// noticeRecord is called when an idempotency record is applied.
func (ws *watches) noticeRecord(id cache.KeyRecordID) {
	if w := ws.keys[id.Key]; w != nil {
		change := ws.changeOf(w)
		change.IdempotencyKeys = append(change.IdempotencyKeys, id.Name)
	}
}

// TakeChanges returns what has been applied to watched keys since it was last called. It works their derived values
// out again, and names those that differ among the fields. An error is a storage fault.
func (s *Shard) TakeChanges(db *statedb.DB) (changes []probe.Change, _ error) {
	if len(s.watches.changed) == 0 {
		return nil, nil
	}
	t := &tx{shard: s, db: db, reads: &s.reads}
	for _, w := range s.watches.changed {
		if w.change.Writes > 0 && t.begin([]byte(w.change.Key)) {
			t.deriveAgain(w)
		}
		changes = append(changes, w.change)
		w.change = probe.Change{Key: w.change.Key}
	}
	s.watches.changed = nil
	if t.fault != nil {
		return nil, fmt.Errorf("shard %d: %w", s.meta.Group, t.fault)
	}
	return changes, nil
}

func (t *tx) deriveAgain(w *watchedKey) {
	for i, was := range w.derived {
		now, known := t.derive(was.query)
		if now != was || !known {
			w.derived[i], w.change.Fields = now, append(w.change.Fields, derivedField(was.query))
		}
	}
}

// watchDerived has TakeChanges look at these values of the key that t has begun, which must be watched.
func (t *tx) watchDerived(queries []*definition.Operation) {
	w := t.shard.watches.keys[string(t.key)]
	for _, query := range queries {
		if !slices.ContainsFunc(w.derived, func(d derivedValue) bool { return d.query == query }) {
			value, _ := t.derive(query)
			w.derived = append(w.derived, value)
		}
	}
}

// derive works out a value of the key that t has begun. It is not known if that failed.
func (t *tx) derive(query *definition.Operation) (_ derivedValue, known bool) {
	result, _ := t.rehearse(query, nil)
	if result.Status != wire.OK {
		return derivedValue{query: query}, false
	}
	return derivedValue{query, sha256.Sum256(result.Value)}, true
}
