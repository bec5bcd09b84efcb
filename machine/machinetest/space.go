package machinetest

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
)

// Space is a [machine.Caller], a [machine.Scanner] and a [machine.Feed] in memory. It runs calls as a node's replica
// does, with the same limits, waits, timers, messages and idempotency keys. It is safe for concurrent use.
//
// Its revisions count from 1. Its clock starts at 2030-01-01 00:00 UTC, and only [Space.Advance]
// moves it. The test's log gets a timer's error, which has no caller to go to, and any panic's stack.
type Space struct {
	memory *Memory
	name   string
}

// New returns an empty space that m serves. It is closed when the test ends. Transactions and messages know it by the
// machine's name. For code that uses another name, use [NewSpaces].
func New(t testing.TB, m *machine.Machine) *Space {
	t.Helper()
	return Options{}.New(t, m)
}

// New is the function [New], with these options.
func (o Options) New(t testing.TB, m *machine.Machine) *Space {
	t.Helper()
	name := loneSpace(m)
	return &Space{o.NewSpaces(t, Spaces{name: m}), name}
}

// Call runs an operation. Before it returns, the waiting calls that it has woken run again, oldest first, and its
// messages are delivered. A call that waits blocks until another goroutine wakes it, or ctx ends.
func (s *Space) Call(ctx context.Context, req machine.Request) ([]byte, error) {
	outcome := s.memory.call(ctx, route.RequestOf(s.name, req))
	return outcome.Result, outcome.Err
}

// CallJSON is Call as shardctl or a client's Space makes it, with the argument and the result in JSON.
func (s *Space) CallJSON(ctx context.Context, key, op string, arg []byte, opts ...machine.Option) ([]byte, error) {
	options, err := calling.OptionsOf(opts)
	if err != nil {
		return nil, route.Failed(false, err)
	}
	var operation *definition.Operation
	err = s.memory.locked(ctx, func(e *engine) error {
		shard, err := e.shardOf(s.name)
		if err == nil {
			operation, err = shard.operation(op)
		}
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
	return route.Rows(s.name, req, func(request *route.Request) error {
		return s.memory.locked(ctx, func(e *engine) error {
			shard, err := e.admit(request)
			if err != nil {
				return err
			}
			return shard.page(request)
		})
	})
}

// Transact runs f as a transaction. A space from [New] has its machine's name.
func (s *Space) Transact(ctx context.Context, f func(machine.Txn) error) error {
	return s.memory.Transact(ctx, f)
}

// Messages is [Memory.Messages].
func (s *Space) Messages() []Message { return s.memory.Messages() }

// Now returns the time that handlers are told.
func (s *Space) Now() time.Time { return s.memory.Now() }

// Advance moves the clock on by d. It stops at each timer and each end of a Wait on the way, so
// every handler runs at its own time, and all have run when it returns.
func (s *Space) Advance(d time.Duration) {
	s.memory.t.Helper()
	s.memory.Advance(d)
}

// AwaitWaiting is [Memory.AwaitWaiting].
func (s *Space) AwaitWaiting(n int) {
	s.memory.t.Helper()
	s.memory.AwaitWaiting(n)
}
