package feed

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxCatchingUp bounds the lanes that may have a page of pageBytes out or waiting. One of them may have a single change
	// that is larger.
	maxCatchingUp, pageBytes = 4, 256 << 10
	// The lanes that have caught up share followBytes, though each gets at least minFollowBytes. One whose changes do not
	// fit is told so, and catches up again.
	followBytes, minFollowBytes = 1 << 20, 256
)

// lane reads the changes of neighbouring spans, which one shard was last seen to own.
type lane struct {
	progress []wire.Progress
	// goal is the revision that the shard had when it was surveyed.
	goal base.Revision
	next *lane

	// call is the ask that is out, and page is its answer until the caller takes it.
	call *route.Call
	page *sharddpb.ChangesPage
	// catchingUp is set while those count against maxCatchingUp.
	catchingUp bool
	// stuck is set if its next change, or the next key of its snapshot, may not fit in a page.
	stuck bool
	// absorbed is set once the lane before it has taken its spans over.
	absorbed bool
}

func spanOf(list []wire.Progress) base.Span { return list[0].Cover(list[len(list)-1].Span) }

// firstAsked returns as many spans as one ask can have.
func firstAsked(list []wire.Progress) []wire.Progress {
	return list[:min(len(list), wire.MaxAskedSpans)]
}

// divide returns the spans of a page that answers an ask about the start of list, and what is left of list after them.
func divide(page *sharddpb.ChangesPage, list []wire.Progress) (answered, rest []wire.Progress, _ error) {
	answered, err := wire.ProgressOf(page.GetSpans())
	if err != nil || answered[0].Start != list[0].Start || !spanOf(list).Covers(spanOf(answered)) {
		return nil, nil, fmt.Errorf("the node's page of changes is not about the spans that were asked for: %w", wire.ErrMalformed)
	}
	end := spanOf(answered).End
	if first := slices.IndexFunc(list, func(p wire.Progress) bool { return p.Contains(end) }); end != "" && first >= 0 {
		rest = slices.Clone(list[first:])
		rest[0].Start = end
	}
	return answered, rest, nil
}

// behind reports whether the lane has yet to give something that was there when its shard was surveyed.
func (l *lane) behind() bool {
	return slices.ContainsFunc(l.progress, func(p wire.Progress) bool { return p.InSnapshot() || p.Revision < l.goal })
}

// dispatch sends the asks of the lanes that have none out, as far as memory allows.
func (r *Reader) dispatch() {
	for _, l := range r.unasked {
		r.schedule(l, false)
	}
	r.unasked = nil
	for len(r.behind) > 0 && r.catchingUp < maxCatchingUp && (r.large == nil || !r.behind[0].stuck) {
		l := r.behind[0]
		r.behind = r.behind[1:]
		if !l.absorbed {
			l.catchingUp = true
			r.catchingUp++
			r.ask(l)
		}
	}
}

// schedule decides what a lane does next. more says that its shard has further changes.
func (r *Reader) schedule(l *lane, more bool) {
	switch {
	case l.absorbed:
	case l.behind() || more && r.request.Follow:
		r.behind = append(r.behind, l)
	case r.request.Follow:
		r.ask(l)
	default:
		r.lanes--
	}
}

func (r *Reader) ask(l *lane) {
	ask := r.place.ask(firstAsked(l.progress))
	ask.Revision = uint64(l.goal)
	switch {
	case !l.catchingUp:
		ask.Follow, ask.MaxBytes = true, uint32(max(followBytes/r.lanes, minFollowBytes))
	case l.stuck:
		r.large = l
	default:
		ask.MaxBytes = pageBytes
	}
	l.call = r.start(route.Request{Kind: route.Changes, Changes: ask}, func(answer route.Outcome) {
		l.call, l.page = nil, answer.Changes
		r.ready = append(r.ready, l)
	})
}

// take moves a lane on by its page, and returns the page's changes.
func (r *Reader) take(l *lane) ([]byte, error) {
	page := l.page
	answered, rest, err := divide(page, l.progress)
	if err != nil {
		return nil, err
	}
	spans := slices.Concat(answered, rest)
	moved := !slices.Equal(spans, l.progress)
	r.moved, l.stuck = r.moved || moved, l.catchingUp && page.GetMore() && (!moved || snapshotStands(l.progress, spans))
	r.release(l)
	r.place.replace(l.progress, spans)
	l.progress = answered
	if len(rest) > 0 {
		l.next = &lane{progress: rest, goal: l.goal, next: l.next}
		r.lanes++
		r.schedule(l.next, true)
	} else if r.request.Follow {
		r.absorb(l, base.Span{End: base.Position(page.GetShardEnd())})
	}
	r.schedule(l, page.GetMore())
	return page.GetChanges(), nil
}

// snapshotStands reports whether a snapshot is under way, and has got no further.
func snapshotStands(before, after []wire.Progress) bool {
	i, j := slices.IndexFunc(before, wire.Progress.InSnapshot), slices.IndexFunc(after, wire.Progress.InSnapshot)
	return i >= 0 && j >= 0 && before[i].Start == after[j].Start && before[i].NextField == after[j].NextField
}

// absorb joins to a lane the next ones that its shard owns too, as after a merge. They would otherwise stay at different
// revisions, and the cursor would never shrink.
func (r *Reader) absorb(l *lane, owned base.Span) {
	for next := l.next; next != nil && owned.Covers(spanOf(next.progress)) && len(l.progress)+len(next.progress) <= wire.MaxAskedSpans; next = l.next {
		r.release(next)
		next.absorbed = true
		// The page may have come from a leader that has missed a split, so only the lower goal is sure to hold for both.
		l.progress, l.goal, l.next = slices.Concat(l.progress, next.progress), min(l.goal, next.goal), next.next
		r.lanes--
	}
}

// release gives up a lane's ask or its page.
func (r *Reader) release(l *lane) {
	if l.call != nil {
		r.giveUp(l.call)
	}
	if l.catchingUp {
		r.catchingUp--
	}
	if r.large == l {
		r.large = nil
	}
	l.call, l.page, l.catchingUp = nil, nil, false
}
