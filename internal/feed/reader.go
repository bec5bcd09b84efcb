package feed

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
)

// batchBytes is the size at which a batch takes no further page.
const batchBytes = 256 << 10

var errUnwanted = errors.New("the changes are no longer wanted")

// Reader reads one space's changes. All its methods belong on the goroutine of its route.Starter.
type Reader struct {
	calls   route.Starter
	request machine.ChangesRequest
	// space has only its name until it has been looked up.
	space base.Space
	place place

	begun, surveyed bool
	// moved is set if the caller has yet to hear of the place.
	moved bool
	// lanes counts those that have not finished, and catchingUp those that count against maxCatchingUp.
	lanes, catchingUp int
	// large is the one lane that may have a change which is larger than a page, or nil.
	large *lane
	// unasked are fresh from the survey, behind wait for their turn to catch up, and ready have a page.
	unasked, behind, ready []*lane

	// out numbers the calls that have not finished, in the order that they were started.
	out     map[*route.Call]int
	started int
	// waiting is the caller's function, from Next until it is called.
	waiting func(Pages, error)
	err     error
}

// Pages is what one call of Next gives.
type Pages struct {
	// Ended is set if there is nothing more, and then nothing else is.
	Ended bool

	machine string
	changes [][]byte
	cursor  func() machine.Cursor
}

// NewReader returns a reader that has not begun.
func NewReader(calls route.Starter, space string, request machine.ChangesRequest) *Reader {
	keys := base.Span{Start: base.Position(request.Keys.Start), End: base.Position(request.Keys.End)}
	return &Reader{calls: calls, request: request, space: base.Space{Name: space}, place: newPlace(keys), out: map[*route.Call]int{}}
}

// Next calls done once, perhaps at once, when there are changes or a new cursor. After an error the reader is closed.
func (r *Reader) Next(done func(Pages, error)) {
	r.waiting = done
	if !r.begun {
		r.begun = true
		r.begin()
	}
	r.deliver()
}

// Close gives up all that is out. If Next is waiting, it fails with reason.
func (r *Reader) Close(reason error) {
	r.fail(cmp.Or(reason, errUnwanted))
	r.deliver()
}

func (r *Reader) fail(err error) {
	r.err, r.unasked, r.behind, r.ready = cmp.Or(r.err, err), nil, nil, nil
	for _, call := range slices.SortedFunc(maps.Keys(r.out), func(a, b *route.Call) int { return r.out[a] - r.out[b] }) {
		r.giveUp(call)
	}
}

// start begins a call, and passes its outcome to then unless it fails or is given up.
func (r *Reader) start(request route.Request, then func(route.Outcome)) *route.Call {
	request.Space, request.SpaceID = r.space.Name, r.space.ID
	call := &route.Call{Request: request}
	call.Notify = func() {
		if _, wanted := r.out[call]; !wanted {
			return
		}
		delete(r.out, call)
		if err := call.Outcome.Err; err != nil {
			r.fail(err)
		} else {
			then(call.Outcome)
		}
		r.deliver()
	}
	r.started++
	r.out[call] = r.started
	r.calls.Start(call)
	return call
}

func (r *Reader) giveUp(call *route.Call) {
	delete(r.out, call)
	r.calls.Abandon(call, errUnwanted)
}

// deliver answers Next, if it is waiting and there is anything to say. The lanes whose pages it takes ask again at once,
// so their next pages come while the caller works.
func (r *Reader) deliver() {
	done := r.waiting
	if done == nil || r.err == nil && !r.surveyed {
		return
	}
	pages := Pages{machine: r.space.Machine}
	for bytes := 0; len(r.ready) > 0 && bytes < batchBytes; {
		l := r.ready[0]
		r.ready = r.ready[1:]
		if l.absorbed {
			continue
		}
		changes, err := r.take(l)
		if err != nil {
			r.fail(err)
		} else if len(changes) > 0 {
			pages.changes, bytes = append(pages.changes, changes), bytes+len(changes)
		}
	}
	r.dispatch()
	switch {
	case r.err != nil:
		r.waiting = nil
		done(Pages{}, r.err)
	case r.moved || len(pages.changes) > 0:
		r.waiting, r.moved, pages.cursor = nil, false, r.place.frozen()
		done(pages, nil)
	case r.lanes == 0:
		r.waiting = nil
		done(Pages{Ended: true}, nil)
	}
}
