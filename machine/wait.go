package machine

import (
	"time"

	"github.com/shardd/shardd/internal/base"
)

// waiting is the error that asks for a call to be parked.
type waiting struct {
	until base.Time // zero for no limit
}

func (waiting) Error() string { return "the handler waits" }

// Wait returns an error for the handler to return, wrapped or not. The call is then parked until
// something that it read is written, or until the time comes, and runs again with the same argument.
// The zero time is no limit. The caller sees only the last run, and its context bounds the whole wait.
//
// Whether a handler waits must depend only on its argument and its View: one run, whose writes are
// thrown away, decides for all waiting calls that have the same argument.
//
// A call may run again with nothing changed, so the handler checks afresh each time. It must not
// keep asking for a time that has passed, since that runs it again at once. Waiting calls are not a
// queue: any of them may run first.
func (v *View) Wait(until time.Time) error {
	v.open()
	if until.IsZero() {
		return waiting{}
	}
	return waiting{until: moment("Wait", until)}
}

// Wait is [View.Wait]. Like any error, it undoes the command's writes.
func (tx *Tx) Wait(until time.Time) error { return tx.view.Wait(until) }
