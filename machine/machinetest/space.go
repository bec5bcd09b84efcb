package machinetest

import (
	"context"
	"errors"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
)

var errEnded = errors.New("the space's test has ended")

// Space is a [machine.Caller] and a [machine.Scanner] in memory. It runs calls as a node's replica
// does, with the same limits, waits, timers and idempotency keys. It is safe for concurrent use.
//
// Its revisions count from 1. Its clock starts at 2030-01-01 00:00 UTC, and only [Space.Advance]
// moves it. The test's log gets a timer's error, which has no caller to go to, and any panic's stack.
type Space struct {
	t testing.TB

	mu    sync.Mutex
	shard *shard // nil once the test has ended
	// waiting is in order of arrival.
	waiting []*call
}

// New returns an empty space that m serves. It is closed when the test ends.
func New(t testing.TB, m *machine.Machine) *Space {
	t.Helper()
	return Options{}.New(t, m)
}

// New is the function [New], with these options.
func (o Options) New(t testing.TB, m *machine.Machine) *Space {
	t.Helper()
	shard, err := openShard(t, o.engineOf(t, m), o.Hashed)
	if err != nil {
		t.Fatalf("machinetest: %v", err)
	}
	s := &Space{t: t, shard: shard}
	t.Cleanup(s.close)
	return s
}

func (s *Space) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.waiting {
		c.done <- route.Outcome{Err: route.Failed(false, errEnded)}
	}
	if err := s.shard.disk.Close(); err != nil {
		s.t.Errorf("machinetest: %v", err)
	}
	s.shard, s.waiting = nil, nil
}

// Call runs an operation. Before it returns, the waiting calls that it has woken run again, oldest
// first. A call that waits blocks until another goroutine wakes it, or ctx ends.
func (s *Space) Call(ctx context.Context, req machine.Request) ([]byte, error) {
	c := &call{done: make(chan route.Outcome, 1), request: route.RequestOf("", req)}
	err := s.admit(ctx, &c.request, func() error {
		s.start(c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { s.abandon(c, ctx.Err()) })()
	outcome := <-c.done
	return outcome.Result, outcome.Err
}

// CallJSON is Call as shardctl or a client's Space makes it, with the argument and the result in JSON.
func (s *Space) CallJSON(ctx context.Context, key, op string, arg []byte, opts ...machine.Option) ([]byte, error) {
	options, err := calling.OptionsOf(opts)
	if err != nil {
		return nil, route.Failed(false, err)
	}
	var operation *definition.Operation
	err = s.locked(ctx, func() (err error) {
		operation, err = s.shard.operation(op)
		if err == nil {
			arg, err = operation.ArgumentFromJSON(arg)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	result, err := s.Call(ctx, machine.Request{
		Operation: op, Key: key, Argument: arg, Query: operation.Query,
		Read: machine.Consistency(options.Read), IdempotencyKey: options.IdempotencyKey,
	})
	if err != nil {
		return nil, err
	}
	return operation.ResultToJSON(result)
}

// Scan runs a query on each key in order. It reads one key at a time, so it sees what is changed
// ahead of where it stands, which a cluster's scan may or may not.
func (s *Space) Scan(ctx context.Context, req machine.ScanRequest) iter.Seq2[machine.ScanRow, error] {
	return route.Rows("", req, func(request *route.Request) error {
		return s.admit(ctx, request, func() error { return s.shard.page(request) })
	})
}

// admit calls serve as locked does, unless a node would refuse request.
func (s *Space) admit(ctx context.Context, request *route.Request, serve func() error) error {
	return s.locked(ctx, func() error {
		if err := s.shard.vet(request); err != nil {
			return err
		}
		return serve()
	})
}

// locked calls f with the lock held, unless ctx or the test has ended. An error is ErrNotApplied.
func (s *Space) locked(ctx context.Context, f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := ctx.Err()
	if err == nil && s.shard == nil {
		err = errEnded
	}
	if err == nil {
		err = f()
	}
	if err != nil {
		return route.Failed(false, err)
	}
	return nil
}

// Now returns the time that handlers are told.
func (s *Space) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open().now.Std()
}

func (s *Space) open() *shard {
	if s.shard == nil {
		panic("machinetest: " + errEnded.Error())
	}
	return s.shard
}
