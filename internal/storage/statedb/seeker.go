package statedb

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
)

// Seeker finds stored names for a walk that may leap ahead: either one key's fields, or the positions of a span's
// keys. Pebble keeps a marker for each deleted record until a compaction drops it, and steps over these one by one.
// So the seeker counts Pebble's steps, and lets its caller keep it away from ranges that have proved dear.
//
// It sees the DB as it was at the first call of First. A failure comes from Err and from Close.
type Seeker struct {
	// Fenced keeps each search within the range that First is given, at the price of a seek for each range.
	// Otherwise a search runs on to the next stored name, which then answers the calls that follow.
	Fenced bool

	db *DB
	// owner is the key whose fields are listed. For positions, only its Space is set.
	owner                 Key
	positions, descending bool
	// end is the far end of the whole walk, and fence is that of the iterator's bounds.
	end, fence string

	it           *pebble.Iterator
	lower, upper []byte
	// name is where the iterator stands, if it is valid.
	name string
	err  error
}

// FieldSeeker walks k's fields from the name from up to, but not including, to. An empty to is no bound.
func (db *DB) FieldSeeker(k Key, from, to string, descending bool) Seeker {
	s := Seeker{db: db, owner: k, descending: descending}
	s.end = s.farEnd(from, to)
	return s
}

// KeySeeker walks the positions of the keys in span, in ascending order.
func (db *DB) KeySeeker(space base.SpaceID, span base.Span) Seeker {
	return Seeker{db: db, owner: Key{Space: space}, positions: true, end: string(span.End)}
}

// First returns the name that the walk meets first from from up to, but not including, to. An empty to is no bound.
// The range must not be empty, and must not start before the last call's did.
func (s *Seeker) First(from, to string) (name string, found bool) {
	fence := s.end
	if s.Fenced {
		fence = s.farEnd(from, to)
	}
	standing := s.it != nil && s.it.Valid()
	switch {
	case s.err != nil:
	case standing && !s.behind(from, to):
	case s.it == nil || fence != s.fence:
		s.seek(from, to, fence)
	case standing && s.justBehind(from, to):
		s.step()
	case standing:
		s.seek(from, to, fence)
	}
	return s.name, s.err == nil && s.it.Valid() && s.name >= from && (to == "" || s.name < to)
}

func (s *Seeker) farEnd(from, to string) string {
	if s.descending {
		return from
	}
	return to
}

// behind reports whether the iterator stands before the range, in the walk's direction.
func (s *Seeker) behind(from, to string) bool {
	if s.descending {
		return to != "" && s.name >= to
	}
	return s.name < from
}

// justBehind reports whether no name can lie between the iterator and the range.
func (s *Seeker) justBehind(from, to string) bool {
	if s.descending {
		return s.name == to
	}
	return from == s.name+"\x00"
}

func (s *Seeker) seek(from, to, fence string) {
	s.fence = fence
	if s.descending {
		s.setBounds(fence, to)
	} else {
		s.setBounds(from, fence)
	}
	if s.it == nil {
		s.it, s.err = s.db.store.Iter(s.db.store.Pebble, s.lower, s.upper)
	} else {
		s.it.SetBounds(s.lower, s.upper)
	}
	switch {
	case s.err != nil:
		return
	case s.descending:
		s.it.Last()
	default:
		s.it.First()
	}
	s.arrive()
}

// setBounds may reuse the buffers, since Pebble copies an iterator's bounds.
func (s *Seeker) setBounds(from, to string) {
	if s.positions {
		b := spanBounds(s.owner.Space, base.Span{Start: base.Position(from), End: base.Position(to)})
		s.lower, s.upper = b.lower, b.upper
		return
	}
	s.lower = appendKey(s.lower[:0], s.owner, markField, from)
	if to == "" {
		s.upper = appendKey(s.upper[:0], s.owner, markEnd, "")
	} else {
		s.upper = appendKey(s.upper[:0], s.owner, markField, to)
	}
}

func (s *Seeker) step() {
	if s.descending {
		s.it.Prev()
	} else {
		s.it.Next()
	}
	s.arrive()
}

// arrive reads the name at which the iterator has stopped.
func (s *Seeker) arrive() {
	if s.positions {
		var position base.Position
		position, s.err = nextHead(s.it)
		s.name = string(position)
	} else if s.it.Valid() {
		var key dataKey
		key, s.err = decodeDataKey(s.it.Key())
		s.name = string(key.field)
	}
	s.err = cmp.Or(s.it.Error(), s.err)
}

// Value returns the value of the field that First has just found. The caller owns it, and it is never nil.
func (s *Seeker) Value() []byte {
	if s.positions {
		return []byte{}
	}
	value, err := s.it.ValueAndErr()
	s.err = cmp.Or(s.err, err)
	return append([]byte{}, value...)
}

// Steps returns how many records Pebble has looked at so far, be they live, deleted or overwritten.
func (s *Seeker) Steps() int {
	if s.it == nil {
		return 0
	}
	return int(s.it.Stats().InternalStats.PointCount)
}

// Err returns the seeker's failure. After one, First finds nothing.
func (s *Seeker) Err() error { return s.err }

// Close must be called once.
func (s *Seeker) Close() error {
	if s.it == nil {
		return s.err
	}
	return s.db.store.Check(cmp.Or(s.it.Close(), s.err))
}
