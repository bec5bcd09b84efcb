package feed

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
)

// begin checks the request, and looks the space up.
func (r *Reader) begin() {
	keys := r.place.keys
	from, err := parseStart(r.request.From, keys)
	switch longest := max(len(keys.Start), len(keys.End)-1); {
	case err != nil:
		r.fail(err)
	case longest > base.MaxKeyBytes:
		r.fail(refusal.New(refusal.Invalid, "the key is %d bytes, over the limit of %d", longest, base.MaxKeyBytes))
	case !keys.Contains(keys.Start):
		r.fail(refusal.New(refusal.Invalid, "%s are none", describeKeys(keys)))
	default:
		r.start(route.Request{Kind: route.Describe}, func(found route.Outcome) { r.described(found.Space, from) })
	}
}

func (r *Reader) described(space base.Space, from start) {
	r.space, r.place.history = space, from.history
	span := positionsOf(r.place.keys, space)
	if from.from != "" {
		from.spans = []wire.Progress{{Span: span}}
	}
	if from.spans[0].Cover(from.spans[len(from.spans)-1].Span) != span {
		r.fail(wire.OtherSpace(space.Name))
		return
	}
	r.survey(from, nil)
}

// positionsOf returns the least span that holds those keys.
func positionsOf(keys base.Span, space base.Space) base.Span {
	switch {
	case !space.Hashed:
		return keys
	case keys.End == keys.Start.Next():
		at := space.Position(string(keys.Start))
		return base.Span{Start: at, End: at.Next()}
	default:
		return base.Span{}
	}
}

// survey makes a lane for the shard at which rest starts, and goes on to the next. The shard also checks a cursor, so
// one that is no good fails before the first batch.
func (r *Reader) survey(rest start, last *lane) {
	ask := r.place.ask(firstAsked(rest.spans))
	ask.Survey, ask.History = true, uint64(rest.history)
	r.start(route.Request{Kind: route.Changes, Changes: ask}, func(answer route.Outcome) {
		oldest, later, err := divide(answer.Changes, rest.spans)
		if err != nil {
			r.fail(err)
			return
		}
		l := &lane{goal: base.Revision(answer.Changes.GetRevision())}
		l.progress = firstProgress(rest, oldest, l.goal)
		r.place.history = wire.History(answer.Changes.GetHistory())
		r.place.replace(nil, l.progress)
		r.lanes++
		r.unasked = append(r.unasked, l)
		if last != nil {
			last.next = l
		}
		rest.spans = later
		if len(later) > 0 {
			r.survey(rest, l)
			return
		}
		r.surveyed, r.moved = true, true
	})
}

// firstProgress returns where a lane starts, given where its shard's changes do and the revision at which they end.
func firstProgress(from start, oldest []wire.Progress, latest base.Revision) []wire.Progress {
	span := spanOf(oldest)
	switch from.from {
	case machine.FromOldest:
		return oldest
	case machine.FromNow, machine.FromSnapshot:
		return []wire.Progress{{Span: span, Reached: wire.Reached{Revision: latest, Vantage: oldest[0].Vantage, Unseen: from.from == machine.FromSnapshot}}}
	default:
		return wire.ClipProgress(firstAsked(from.spans), span)
	}
}
