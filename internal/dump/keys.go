package dump

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// keyReader reads a view key by key. Fields, timers and locks are stored apart, so it walks the three side by side.
type keyReader struct {
	fields        *cursor[statedb.StoredField]
	timers, locks *cursor[statedb.KeyRecord]
}

// cursor stands at one item of a walk, which is good until it moves on.
type cursor[T any] struct {
	item T
	ok   bool
	next func() (T, bool)
	stop func()
	err  error
}

func newCursor[T any](walk func(visit func(T) bool) error) *cursor[T] {
	c := new(cursor[T])
	c.next, c.stop = iter.Pull(func(yield func(T) bool) { c.err = walk(yield) })
	c.advance()
	return c
}

func (c *cursor[T]) advance() { c.item, c.ok = c.next() }

func (c *cursor[T]) close() error {
	c.stop()
	return c.err
}

func readKeys(view *statedb.Export, span base.Span, fromField string) *keyReader {
	records := func(kind *wire.KeyRecordKind) *cursor[statedb.KeyRecord] {
		return newCursor(func(visit func(statedb.KeyRecord) bool) error { return view.KeyRecords(kind, span, visit) })
	}
	return &keyReader{
		fields: newCursor(func(visit func(statedb.StoredField) bool) error { return view.Fields(span, fromField, visit) }),
		timers: records(wire.Timer), locks: records(wire.LockRecord),
	}
}

// close returns the fault, if any, that has ended a walk early.
func (r *keyReader) close() error {
	return errors.Join(r.fields.close(), r.timers.close(), r.locks.close())
}

// first returns the next position at which anything is stored.
func (r *keyReader) first() (position base.Position, found bool) {
	position, found = r.fields.item.Position, r.fields.ok
	for _, c := range [...]*cursor[statedb.KeyRecord]{r.timers, r.locks} {
		if c.ok && (!found || c.item.Position < position) {
			position, found = c.item.Position, true
		}
	}
	return position, found
}

func (r *keyReader) skip(position base.Position) {
	r.skipFields(position)
	for _, c := range [...]*cursor[statedb.KeyRecord]{r.timers, r.locks} {
		for c.ok && c.item.Position == position {
			c.advance()
		}
	}
}

func (r *keyReader) skipFields(position base.Position) {
	for r.fields.ok && r.fields.item.Position == position {
		r.fields.advance()
	}
}

// settled is a key's timers, and what a transaction that had committed at the view's moment had yet to write there.
type settled struct {
	timers map[string]base.Time
	// written has nil for a field that is deleted. cleared hides all that are stored.
	written map[string][]byte
	cleared bool
}

// vouchers is a set of transactions, each under the voucher of its ID.
type vouchers map[string]bool

// settle reads past a key's timers and its lock.
func (r *keyReader) settle(position base.Position, committed vouchers) (s settled, _ error) {
	for ; r.timers.ok && r.timers.item.Position == position; r.timers.advance() {
		if timer := r.timers.item; timer.Name < wire.BuiltInTimers {
			s.setTimer(timer.Name, timer.Time)
		}
	}
	var intents [][]byte
	commits := false
	for ; r.locks.ok && r.locks.item.Position == position; r.locks.advance() {
		switch record := r.locks.item; {
		case record.Name == wire.LockName:
			lock, first, err := wire.DecodeLock(record.Value)
			if err != nil {
				return s, err
			}
			commits = lock.Decision == wire.Committed || lock.Decision == wire.Pending && committed[string(lock.ID.Voucher())]
			intents = append(intents, slices.Clone(first))
		case wire.IsIntent(record.Name):
			intents = append(intents, slices.Clone(record.Value))
		}
	}
	return s, s.release(intents, commits)
}

// release does what the release of a lock will do. The timers that it has suspended are set again in any case.
func (s *settled) release(intents [][]byte, commits bool) error {
	var own [][]byte
	for _, intent := range intents {
		var e wire.Effect
		effects := wire.ReadEffects(intent)
		if effects.Next(&e) && e.Kind == wire.PutKeyRecord && e.Record == wire.Timer && string(e.Value) == wire.SuspendedTimer {
			s.setTimer(string(e.Name), e.Time)
		} else if commits {
			own = append(own, intent)
		}
	}
	for _, intent := range own {
		if err := s.carryOut(intent); err != nil {
			return err
		}
	}
	return nil
}

func (s *settled) carryOut(intent []byte) error {
	var e wire.Effect
	fields, effects := map[string][]byte{}, wire.ReadEffects(intent)
	for effects.Next(&e) {
		switch {
		case e.Kind == wire.SetField:
			fields[string(e.Name)] = append([]byte{}, e.Value...)
		case e.Kind == wire.DeleteField:
			fields[string(e.Name)] = nil
		case e.Kind == wire.WriteKey && e.Cleared:
			*s = settled{written: fields, cleared: true}
		case e.Kind == wire.WriteKey && s.written == nil:
			s.written = fields
		case e.Kind == wire.WriteKey:
			maps.Copy(s.written, fields)
		case e.Kind == wire.PutKeyRecord && e.Record == wire.Timer:
			s.setTimer(string(e.Name), e.Time)
		}
	}
	return effects.Err()
}

// setTimer cancels a timer if due is zero.
func (s *settled) setTimer(name string, due base.Time) {
	if due == 0 {
		delete(s.timers, name)
		return
	}
	if s.timers == nil {
		s.timers = map[string]base.Time{}
	}
	s.timers[name] = due
}

// fieldsAt yields a key's fields from a name on, with what s has written over them. It reads past them as it goes.
func (r *keyReader) fieldsAt(position base.Position, from string, s settled) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if s.cleared {
			r.skipFields(position)
		}
		var written []string
		if len(s.written) > 0 {
			written = slices.DeleteFunc(slices.Sorted(maps.Keys(s.written)), func(name string) bool { return name < from })
		}
		for {
			stored, isStored := r.fields.item, r.fields.ok && r.fields.item.Position == position
			if len(written) > 0 && (!isStored || written[0] <= string(stored.Name)) {
				if value := s.written[written[0]]; value != nil && !yield(written[0], value) {
					return
				}
				written = written[1:]
				continue
			}
			if !isStored {
				return
			}
			if _, hidden := s.written[string(stored.Name)]; !hidden && !yield(string(stored.Name), stored.Value) {
				return
			}
			r.fields.advance()
		}
	}
}
