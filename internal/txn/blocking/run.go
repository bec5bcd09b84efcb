// Package blocking runs a user's function as a transaction, on top of the decisions of package txn.
package blocking

import (
	"context"
	"errors"

	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/txn"
	"github.com/shardd/shardd/machine"
)

// Step is something to begin on a router's goroutine. It calls done once, and the sooner if it is abandoned.
type Step func(done func()) (abandon func(reason error))

// Loop is the way to that goroutine.
type Loop interface {
	// Do begins a step and waits until it is done. It abandons the step when ctx ends or, if that has ended already, before
	// anything is sent. It fails only if the step was never begun.
	Do(ctx context.Context, step Step) error
	// Ended says why ctx has ended, or returns nil if it has not.
	Ended(ctx context.Context) error
}

// Run runs function until it has committed or failed for good.
func Run(ctx context.Context, loop Loop, t *txn.Transaction, function func(machine.Txn) error) error {
	t.Trace(tracecontext.From(ctx))
	for {
		if err := loop.Ended(ctx); err != nil {
			return route.Failed(false, err)
		}
		if again, err := (attempt{loop, t.Begin()}).run(ctx, function); !again {
			return err
		}
	}
}

// attempt is the machine.Txn of one run.
type attempt struct {
	loop Loop
	*txn.Attempt
}

var errUnwound = errors.New("the transaction's function did not return")

func (a attempt) run(ctx context.Context, function func(machine.Txn) error) (again bool, err error) {
	returned := false
	defer func() {
		if !returned {
			// The function has panicked, or ended its goroutine. Its locks are released with no wait.
			ended, cancel := context.WithCancel(ctx)
			cancel()
			_, _ = a.end(ended, errUnwound)
		}
	}()
	failure := function(spaces{a})
	returned = true
	return a.end(ctx, failure)
}

func (a attempt) end(ctx context.Context, failure error) (again bool, err error) {
	stopped := a.loop.Do(ctx, func(done func()) func(error) {
		return a.End(failure, func(runAgain bool, result error) {
			again, err = runAgain, result
			done()
		})
	})
	if stopped != nil {
		return false, route.Failed(false, stopped)
	}
	return again, err
}

// spaces hides all else of an attempt from the function.
type spaces struct{ attempt attempt }

func (s spaces) Space(name string) machine.Caller { return caller{s.attempt, name} }

type caller struct {
	attempt attempt
	space   string
}

func (c caller) Call(ctx context.Context, req machine.Request) ([]byte, error) {
	request := route.RequestOf(c.space, req)
	request.Trace = tracecontext.From(ctx)
	var outcome route.Outcome
	stopped := c.attempt.loop.Do(ctx, func(done func()) func(error) {
		return c.attempt.Call(request, func(o route.Outcome) {
			outcome = o
			done()
		})
	})
	if stopped != nil {
		return nil, route.Failed(false, stopped)
	}
	return outcome.Result, outcome.Err
}
