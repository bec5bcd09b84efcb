package machinetest

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/sim"
	"github.com/shardd/shardd/machine"
)

// maxSleep is far more than any test needs, and less than the time for which replies are kept.
const maxSleep = 5 * 365 * 24 * time.Hour

// Cluster is a simulated cluster, and a [machine.Transactor] for it. If it has one space it is also a [machine.Caller]
// and a [machine.Scanner] for that, and otherwise [Cluster.Space] returns those.
//
// The test and the functions given to [Cluster.Go] take turns: one runs until it calls, sleeps or
// waits. So they may share variables and call t.Fatal, but must not block on each other through
// channels or mutexes. No other goroutine may use the Cluster.
type Cluster struct {
	t      *testing.T
	spaces []sim.GuestSpace
	trial  *sim.Trial
	tasks  []*task
	// running is the task whose turn it is. These are atomic so that a stray goroutine can be told so.
	running atomic.Pointer[task]
	ended   atomic.Bool
}

// Call runs an operation, and retries it through every fault, as a client does. That may take
// seconds of simulated time.
//
// Cancelling ctx ends the call. A deadline does not, since it is in real time: to give up after a
// while, have another function [Cluster.Sleep] and then cancel.
func (c *Cluster) Call(ctx context.Context, req machine.Request) ([]byte, error) {
	outcome := c.call(ctx, route.RequestOf(c.onlySpace(), req))
	return outcome.Result, outcome.Err
}

// Scan runs a query on each key in order, a page at a time.
func (c *Cluster) Scan(ctx context.Context, req machine.ScanRequest) iter.Seq2[machine.ScanRow, error] {
	return route.Rows(c.onlySpace(), req, func(request *route.Request) error { return c.call(ctx, *request).Err })
}

func (c *Cluster) onlySpace() string {
	if len(c.spaces) > 1 {
		panic("machinetest: the Cluster has several spaces, so a call needs Cluster.Space")
	}
	return c.spaces[0].Name
}

// machineOf returns nil if there is no such space.
func (c *Cluster) machineOf(name string) *definition.Machine {
	for _, space := range c.spaces {
		if space.Name == name {
			return space.Machine
		}
	}
	return nil
}

func (c *Cluster) call(ctx context.Context, request route.Request) (outcome route.Outcome) {
	self := c.current()
	if cancelled(ctx) {
		return route.Outcome{Err: route.Failed(false, ctx.Err())}
	}
	if err := refuseLater(c.machineOf(request.Space), request.Operation); err != nil {
		// Time passes as it does for any call, or a caller that tries again would hold up the whole cluster.
		c.Sleep(time.Second)
		return route.Outcome{Err: route.Failed(false, err)}
	}
	self.ctx = ctx
	self.abandon = c.trial.Call(request, func(o route.Outcome) {
		outcome, self.abandon = o, nil
		c.resume(self)
	})
	self.pause()
	return outcome
}

func cancelled(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

// Go runs f alongside its caller, as another user of the cluster. A seed's run lasts until all such
// functions have returned.
func (c *Cluster) Go(f func()) { c.spawn(c.current(), f) }

// Wait returns once the functions that its caller gave to Go have returned.
func (c *Cluster) Wait() {
	for self := c.current(); self.children > 0; self.pause() {
		self.joining = true
	}
}

// Sleep lets d of simulated time pass. Time in which nothing is due is skipped, so hours are cheap.
// A timer that comes due in a fault fires after it.
func (c *Cluster) Sleep(d time.Duration) {
	self := c.current()
	if d > maxSleep {
		c.t.Helper()
		c.t.Fatalf("machinetest: Sleep(%v) is over the limit of 5 years", d)
	}
	c.trial.Sleep(max(d, 0), func() { c.resume(self) })
	self.pause()
}

// Now returns the simulated time, on which all nodes agree.
func (c *Cluster) Now() time.Time {
	c.current()
	return c.trial.Now().Std()
}
