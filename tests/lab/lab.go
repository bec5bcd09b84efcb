//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// patience bounds each wait. Only a lab that fails uses it up.
	patience  = 90 * time.Second
	pollPause = 100 * time.Millisecond
	// maxAttempts bounds how often a step is begun. One that is spoiled every time fails the lab.
	maxAttempts = 5
)

// errSpoiled means that a step's set-up did not hold, as when a busy host causes an election of its
// own. It is never the verdict on something that Raft must not do.
var errSpoiled = errors.New("the experiment was spoiled")

// lab is one run. Its methods are for the goroutine in try, since they end a step by panicking.
type lab struct {
	ctx     context.Context
	cluster cluster
	ports   ports
	dir     string
	// shard is the one shard of the space kv.
	shard string
	// attempt numbers the attempts at all steps, so that each has keys of its own.
	attempt int
}

// failure is the panic that ends a step.
type failure struct{ error }

func (l *lab) runSteps() error {
	for i, step := range []struct {
		title string
		run   func()
	}{
		{"Find the leader", l.findTheLeader},
		{"Kill the leader", l.killTheLeader},
		{"Isolate a follower", l.isolateAFollower},
		{"Put the leader in the minority", l.isolateTheLeader},
		{"Delay the leader's links", l.delayTheLeader},
		{"Pause a lock's holder", l.pauseTheHolder},
	} {
		fmt.Printf("\n== %d. %s\n", i+1, step.title)
		began := time.Now()
		err := errSpoiled
		for tries := 0; tries < maxAttempts && errors.Is(err, errSpoiled); tries++ {
			l.attempt++
			err = l.try(step.run)
			if errors.Is(err, errSpoiled) {
				fmt.Println("again:", err)
				err = errors.Join(err, l.cluster.obey(l.ctx, "heal"))
			}
		}
		if err != nil {
			return fmt.Errorf("step %d failed: %w", i+1, err)
		}
		fmt.Printf("== %d passed in %.1fs\n", i+1, time.Since(began).Seconds())
	}
	fmt.Println("\nAll steps passed.")
	return nil
}

func (l *lab) try(step func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = context.Cause(l.ctx)
			if err == nil {
				err = r.error
			}
		default:
			panic(r)
		}
	}()
	step()
	return nil
}

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// check prints a claim, or fails the step if it does not hold.
func check(holds bool, claim string, args ...any) {
	claim = fmt.Sprintf(claim, args...)
	if !holds {
		must(errors.New("it is not so that " + claim))
	}
	fmt.Println("ok:", claim)
}

// assume has the step begun again unless its set-up holds.
func assume(holds bool, otherwise string, args ...any) {
	if !holds {
		must(fmt.Errorf("%w: %s", errSpoiled, fmt.Sprintf(otherwise, args...)))
	}
}

// poll calls attempt until it succeeds.
func poll(ctx context.Context, what string, attempt func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollPause) {
		switch err := attempt(); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Now().After(deadline):
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
	}
}

// fault types a line at the prompt.
func (l *lab) fault(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	fmt.Println("lab>", line)
	must(l.cluster.obey(l.ctx, line))
}

func (l *lab) key(name string) string { return fmt.Sprint(name, "-", l.attempt) }
