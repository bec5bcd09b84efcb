package txn

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
)

// ending is how far an attempt has got with its commit or its abort.
type ending struct {
	// asked is set once the function has returned. verdict is nil before, and once it has been called.
	asked   bool
	verdict func(again bool, err error)
	// commit is set once that has been sent. last is the wait before the next attempt.
	commit, last *route.Call
	// aborted is set once the abort has ended, and wasPending if nothing had aborted the attempt before.
	aborting, aborted, wasPending bool
}

// End says that the function has returned failure, which may be nil. It commits or aborts once all calls have ended,
// and then calls done: with the transaction's result, or to have the function run in a new attempt.
func (a *Attempt) End(failure error, done func(again bool, err error)) (abandon func(reason error)) {
	a.asked, a.verdict = true, done
	if failure != nil {
		a.fail(doom{cause: failure, own: true})
	}
	a.advance()
	return a.abandonEnd
}

// advance takes the next step towards the attempt's end, if it is time.
func (a *Attempt) advance() {
	switch {
	case a.out.Len() > 0:
	case a.doom != nil && !a.aborting:
		a.abort()
	case a.verdict == nil:
	case a.doom == nil && a.commit == nil:
		a.sendCommit()
	case a.aborted && a.last == nil:
		a.conclude()
	}
}

func (a *Attempt) tell(again bool, err error) {
	if verdict := a.verdict; verdict != nil {
		a.verdict = nil
		verdict(again, err)
	}
}

func (a *Attempt) sendCommit() {
	if a.home == nil {
		a.tell(false, nil)
		return
	}
	a.stopRenewing()
	a.commit = a.callHome(wire.OpCommit, a.locked, func(kind pb.TransactionReply_Kind, err error) {
		a.throttle.committed()
		a.tell(err == nil && kind != pb.TransactionReply_KIND_DONE, err)
		if errors.Is(err, errNotApplied) {
			a.fail(doom{cause: err, final: true})
		}
	})
}

// abort releases the attempt's locks. It gives up when the lease would have done so anyway.
func (a *Attempt) abort() {
	a.aborting = true
	if a.home == nil {
		a.aborted, a.wasPending = true, true
		a.advance()
		return
	}
	var limit *route.Call
	abort := a.callHome(wire.OpAbort, a.locked, func(kind pb.TransactionReply_Kind, _ error) {
		a.calls.Abandon(limit, errEnded)
		a.aborted, a.wasPending = true, kind == pb.TransactionReply_KIND_DONE
		a.advance()
	})
	limit = a.start(route.Request{Kind: route.Pause, Length: base.TransactionLease}, func(route.Outcome) { a.calls.Abandon(abort, errExpired) })
}

// conclude follows the abort.
func (a *Attempt) conclude() {
	switch d := a.doom; {
	case d.final:
		a.tell(false, route.Failed(false, d.cause))
	case d.own && a.wasPending:
		a.tell(false, d.cause)
	case d.await != nil:
		a.last = a.start(*d.await, func(route.Outcome) { a.tell(true, nil) })
	default:
		a.tell(true, nil)
	}
}

// abandonEnd has End answer at once. Only the router knows whether a commit has left. An abort goes on regardless.
func (a *Attempt) abandonEnd(reason error) {
	switch {
	case a.verdict == nil:
		return
	case a.commit != nil:
		a.calls.Abandon(a.commit, reason)
		return
	case a.doom != nil && a.doom.final:
		a.tell(false, route.Failed(false, a.doom.cause))
	case a.doom != nil && !errors.Is(a.doom.cause, reason):
		a.tell(false, route.Failed(false, fmt.Errorf("%w: %v", reason, a.doom.cause)))
	default:
		a.tell(false, route.Failed(false, reason))
	}
	if a.last != nil {
		a.calls.Abandon(a.last, reason)
	}
	a.fail(doom{cause: reason, final: true})
	for _, c := range a.unfinished() {
		c.abandon(reason)
	}
}
