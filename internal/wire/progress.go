package wire

import (
	"cmp"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// MaxAskedSpans bounds the spans in one ChangesAsk.
const MaxAskedSpans = 256

// History tells a space from all others, in any cluster. A cursor belongs to one.
type History uint64

// Vantage is the leader from which a reader has heard, without the name of its shard. After a recovery it shows whether the
// surviving log can have held all that the leader had committed.
type Vantage struct {
	Generation base.Generation
	Epoch      base.Epoch
	Term       base.Term
}

// After reports whether v is a later leader than o, of a position that both have led.
func (v Vantage) After(o Vantage) bool {
	return cmp.Or(cmp.Compare(v.Generation, o.Generation), cmp.Compare(v.Epoch, o.Epoch), cmp.Compare(v.Term, o.Term)) > 0
}

// Progress is how far a reader of the change feed has got with one span.
type Progress struct {
	base.Span
	Reached
}

// Reached is a place in the changes of a position. The protocol's ReadSpan says what its fields mean.
type Reached struct {
	Revision  base.Revision
	Vantage   Vantage
	Unseen    bool
	NextField string
}

// InSnapshot reports whether there are keys or fields that the reader has yet to be given as they are.
func (r Reached) InSnapshot() bool { return r.Unseen || r.NextField != "" }

// AppendProgress adds the next span to a list, and merges equal neighbours. It leaves out a span that is empty.
func AppendProgress(list []Progress, next Progress) []Progress {
	switch last := len(list) - 1; {
	case !next.Contains(next.Start):
		return list
	case last >= 0 && list[last].Reached == next.Reached && next.NextField == "":
		list[last].End = next.End
		return list
	default:
		return append(list, next)
	}
}

// ClipProgress returns the parts of a list that lie in span.
func ClipProgress(list []Progress, span base.Span) (clipped []Progress) {
	for _, p := range list {
		if p.Overlaps(span) {
			clipped = append(clipped, Progress{p.Intersect(span), p.Reached})
		}
	}
	return clipped
}

// ProgressProto returns the form that is sent.
func ProgressProto(list []Progress) []*sharddpb.ReadSpan {
	spans := make([]*sharddpb.ReadSpan, len(list))
	for i, p := range list {
		spans[i] = &sharddpb.ReadSpan{
			Start: []byte(p.Start), End: []byte(p.End), Revision: uint64(p.Revision), Unseen: p.Unseen, NextField: []byte(p.NextField),
			Generation: uint64(p.Vantage.Generation), Epoch: uint64(p.Vantage.Epoch), Term: uint64(p.Vantage.Term),
		}
	}
	return spans
}

// ProgressOf is the inverse of ProgressProto. It fails unless there are spans, each starts where the last one ends, and none
// is empty.
func ProgressOf(spans []*sharddpb.ReadSpan) ([]Progress, error) {
	list := make([]Progress, len(spans))
	for i, s := range spans {
		p := Progress{
			base.Span{Start: base.Position(s.GetStart()), End: base.Position(s.GetEnd())},
			Reached{
				Revision: base.Revision(s.GetRevision()), Unseen: s.GetUnseen(), NextField: string(s.GetNextField()),
				Vantage: Vantage{base.Generation(s.GetGeneration()), base.Epoch(s.GetEpoch()), base.Term(s.GetTerm())},
			},
		}
		follows := i == 0 || p.Start != "" && p.Start == list[i-1].End
		if !follows || !p.Contains(p.Start) || p.NextField != "" && (p.Unseen || p.End != p.Start.Next()) {
			return nil, ErrMalformed
		}
		list[i] = p
	}
	if len(list) == 0 {
		return nil, ErrMalformed
	}
	return list, nil
}

// OtherSpace refuses a cursor that has another History than the space of that name.
func OtherSpace(name string) *refusal.Error {
	return refusal.New(refusal.OtherHistory, "the cursor is from another history: it was not made for this space %q, "+
		"which may have been restored, or dropped and made again; start again from a snapshot", name)
}

// LostHistory refuses a cursor that has seen writes which the space of that name does not have.
func LostHistory(name string) *refusal.Error {
	return refusal.New(refusal.OtherHistory, "the cursor is from another history: space %q may have lost writes that "+
		"came before it, as in a recovery; start again from a snapshot", name)
}

// Cancels reports whether a watch only ends another. An ask for changes is marked as a cancel too, so that a node which does
// not know such asks answers it at once.
func Cancels(watch *sharddpb.Watch) bool { return watch.GetCancel() && watch.GetChanges() == nil }
