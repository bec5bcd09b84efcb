package base

// Position is where a key sorts in its space. Positions compare as byte strings.
type Position string

// HashBytes is the length of the hash that leads a position in a hashed space.
const HashBytes = 8

// Next returns the lowest position above p.
func (p Position) Next() Position { return p + "\x00" }

// Span is the positions from Start up to, but not including, End. An empty End is no bound.
type Span struct {
	Start, End Position
}

// Contains reports whether p is in s.
func (s Span) Contains(p Position) bool {
	return p >= s.Start && (s.End == "" || p < s.End)
}

// Overlaps reports whether some position is in both spans.
func (s Span) Overlaps(o Span) bool {
	return (o.End == "" || s.Start < o.End) && (s.End == "" || o.Start < s.End)
}

// Cover returns the least span that holds both.
func (s Span) Cover(o Span) Span {
	if s.End == "" || o.End == "" {
		return Span{Start: min(s.Start, o.Start)}
	}
	return Span{min(s.Start, o.Start), max(s.End, o.End)}
}

// Intersect returns the positions that are in both spans, which must overlap.
func (s Span) Intersect(o Span) Span {
	if s.End == "" || o.End != "" && o.End < s.End {
		s.End = o.End
	}
	return Span{max(s.Start, o.Start), s.End}
}

// Covers reports whether all of o is in s.
func (s Span) Covers(o Span) bool { return s.Cover(o) == s }
