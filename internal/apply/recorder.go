package apply

import (
	"iter"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/probe"
)

// A handler that reads more spans than this, or with longer names in all, is taken to have read the whole key. That
// bounds what a leader keeps for a waiting call.
const (
	maxReadSpans = 16
	maxReadBytes = 1 << 10
)

// recorder is the Store of a handler that is being probed. It notes all that the handler's decision can rest on.
// It embeds no tx, so that a new way to read a Store cannot pass it by unnoticed.
type recorder struct {
	tx      *tx
	spans   []probe.Span
	bytes   int
	derived []*definition.Operation
	// whole is set if any write to the key could change the decision, and timed if the handler read the time.
	whole, timed bool
}

// finish returns the fields that a handler which waits until that time depends on, or nil for the whole key.
func (r *recorder) finish(until base.Time) []probe.Span {
	// One that reads the time and names none counts on writes, of whatever field, to be run again.
	if r.whole || r.timed && until == 0 {
		return nil
	}
	return r.spans
}

// note returns where it has put the span, or -1.
func (r *recorder) note(span probe.Span) int {
	r.bytes += len(span.First) + len(span.Last)
	r.whole = r.whole || len(r.spans) == maxReadSpans || r.bytes > maxReadBytes
	if r.whole {
		return -1
	}
	r.spans = append(r.spans, span)
	return len(r.spans) - 1
}

func (r *recorder) noteField(name string) {
	if span := (probe.Span{First: name, Last: name}); !slices.Contains(r.spans, span) {
		r.note(span)
	}
}

func (r *recorder) Get(name string) ([]byte, bool) {
	r.noteField(name)
	return r.tx.Get(name)
}

// Range notes the whole range, and then takes back the part that a walk which stops early did not reach.
func (r *recorder) Range(from, to string, descending bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		r.whole = r.whole || to == ""
		i := r.note(probe.Span{First: from, Last: to})
		for name, value := range r.tx.Range(from, to, descending) {
			if !yield(name, value) {
				r.stopAt(i, name, descending)
				return
			}
		}
	}
}

func (r *recorder) stopAt(i int, name string, descending bool) {
	r.bytes += len(name)
	switch {
	case i < 0 || r.bytes > maxReadBytes:
	case descending:
		r.spans[i].First = name
	default:
		r.spans[i].Last = name
	}
}

// Derive implements definition.Recorder.
func (r *recorder) Derive(query *definition.Operation) definition.Store {
	// What is derived from the command's own writes is not the value that the shard watches.
	r.whole = r.whole || r.tx.wrote()
	if !slices.Contains(r.derived, query) {
		r.derived = append(r.derived, query)
		r.noteField(derivedField(query))
	}
	return r.tx
}

func (r *recorder) Now() base.Time {
	r.timed = true
	return r.tx.Now()
}

func (r *recorder) Version() base.Version {
	r.whole = true
	return r.tx.Version()
}

func (r *recorder) Revision() base.Revision {
	r.whole = true
	return r.tx.Revision()
}

func (r *recorder) NextRevision() base.Revision {
	r.whole = true
	return r.tx.NextRevision()
}

// RunsOnce is what the call itself would be told.
func (r *recorder) RunsOnce() bool { return r.tx.shard.meta.RunsOnce() }

func (r *recorder) Send(m definition.Message)          { r.tx.send(m, r.RunsOnce()) }
func (r *recorder) Cause() *calling.Failure            { return nil }
func (r *recorder) Key() string                        { return r.tx.Key() }
func (r *recorder) Set(name string, value []byte)      { r.tx.Set(name, value) }
func (r *recorder) Delete(name string)                 { r.tx.Delete(name) }
func (r *recorder) DeleteKey()                         { r.tx.DeleteKey() }
func (r *recorder) SetTimer(name string, at base.Time) { r.tx.SetTimer(name, at) }
func (r *recorder) CancelTimer(name string)            { r.tx.CancelTimer(name) }
