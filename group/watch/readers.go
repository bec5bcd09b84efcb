package watch

import "github.com/shardd/shardd/internal/probe"

// maxPrefix is the longest prefix under which a span is filed.
const maxPrefix = 63

// readers finds those who have read a field, without looking at the many who have not.
//
// Every name in a span begins with what the span's two ends have in common. So each span is filed under that
// prefix, and a field has to be compared only with the spans that are filed under its own prefixes.
type readers[T any] struct {
	byPrefix lists[string, reading[T]]
	// lengths has a bit for the length of each prefix that has been used.
	lengths uint64
}

// reading is one span that a reader has read.
type reading[T any] struct {
	span   probe.Span
	reader T
}

func prefixOf(s probe.Span) string {
	n := 0
	for n < min(len(s.First), len(s.Last), maxPrefix) && s.First[n] == s.Last[n] {
		n++
	}
	return s.First[:n]
}

// add files a reader's spans, and returns what remove needs.
func (rs *readers[T]) add(reader T, spans []probe.Span) []link[reading[T]] {
	filed := make([]link[reading[T]], len(spans))
	for i, span := range spans {
		prefix := prefixOf(span)
		filed[i].value = reading[T]{span, reader}
		rs.byPrefix.add(prefix, &filed[i])
		rs.lengths |= 1 << len(prefix)
	}
	return filed
}

func (rs *readers[T]) remove(filed []link[reading[T]]) {
	for i := range filed {
		rs.byPrefix.remove(prefixOf(filed[i].value.span), &filed[i])
	}
}

// of returns a reader for each span that contains the field.
func (rs *readers[T]) of(field string) (found []T) {
	for n := range min(len(field), maxPrefix) + 1 {
		if rs.lengths&(1<<n) == 0 {
			continue
		}
		for k := rs.byPrefix.first(field[:n]); k != nil; k = k.next {
			if k.value.span.Contains(field) {
				found = append(found, k.value.reader)
			}
		}
	}
	return found
}
