package machinetest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/sim"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/txn"
	"github.com/shardd/shardd/internal/txn/blocking"
	"github.com/shardd/shardd/machine"
)

var errEnded = errors.New("the space's test has ended")

// Memory is several spaces in memory, on one clock, and a [machine.Transactor] for them. It is safe for concurrent use.
//
// A call returns only once all the messages that it has set off have been delivered, or have to wait. Its clock starts at
// 2030-01-01 00:00 UTC, and only [Memory.Advance] moves it.
type Memory struct {
	t      testing.TB
	spaces []sim.GuestSpace

	mu sync.Mutex
	// engine is nil once the test has ended.
	engine *engine
	rand   *rand.Rand
}

// NewSpaces returns empty spaces. They are closed when the test ends.
func NewSpaces(t testing.TB, spaces Spaces) *Memory {
	t.Helper()
	return Options{}.NewSpaces(t, spaces)
}

// NewSpaces is the function [NewSpaces], with these options for every space.
func (o Options) NewSpaces(t testing.TB, spaces Spaces) *Memory {
	t.Helper()
	guests := o.guestsOf(t, spaces)
	d, err := disk.Open(disk.Options{FS: vfs.NewMem(), Dir: "machinetest", Name: "machinetest", NewID: 1, Small: true})
	if err != nil {
		t.Fatalf("machinetest: %v", err)
	}
	m := &Memory{t: t, spaces: guests, engine: newEngine(t, d), rand: rand.New(rand.NewPCG(1, 1))}
	for _, guest := range guests {
		m.engine.addShard(guest, o.Hashed)
	}
	t.Cleanup(m.close)
	return m
}

func (m *Memory) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.engine.close()
	m.engine = nil
}

// Space returns one of the spaces. It fails the test if there is none of that name.
func (m *Memory) Space(name string) *Space {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.open().shardOf(name); err != nil {
		m.t.Fatalf("machinetest: %v", err)
	}
	return &Space{m, name}
}

func (m *Memory) open() *engine {
	if m.engine == nil {
		panic("machinetest: " + errEnded.Error())
	}
	return m.engine
}

// locked calls f with the lock held, unless ctx or the test has ended. An error is ErrNotApplied.
func (m *Memory) locked(ctx context.Context, f func(*engine) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := ctx.Err()
	if err == nil && m.engine == nil {
		err = errEnded
	}
	if err == nil {
		err = f(m.engine)
	}
	if err != nil {
		return route.Failed(false, err)
	}
	return nil
}

// Transact runs f as a transaction, with the locks and the limits of a cluster's.
func (m *Memory) Transact(ctx context.Context, f func(machine.Txn) error) error {
	var t *txn.Transaction
	if err := m.locked(ctx, func(e *engine) error { t = txn.New(e, m.rand, new(txn.Throttle)); return nil }); err != nil {
		return err
	}
	return blocking.Run(ctx, memoryLoop{m}, t, f)
}

// memoryLoop is the blocking.Loop of a Memory. Whoever holds the lock is the loop.
type memoryLoop struct{ *Memory }

func (memoryLoop) Ended(ctx context.Context) error { return ctx.Err() }

func (l memoryLoop) Do(ctx context.Context, step blocking.Step) error {
	done := make(chan struct{})
	var abandon func(error)
	err := l.locked(context.Background(), func(e *engine) error {
		abandon = step(func() { close(done) })
		if err := ctx.Err(); err != nil {
			abandon(err)
		}
		e.run()
		return nil
	})
	if err != nil {
		return errEnded
	}
	defer context.AfterFunc(ctx, func() {
		_ = l.locked(context.Background(), func(e *engine) error { // If the test has ended, so has the step.
			abandon(ctx.Err())
			e.run()
			return nil
		})
	})()
	<-done
	return nil
}

// call runs one request to its end.
func (m *Memory) call(ctx context.Context, request route.Request) route.Outcome {
	call := &route.Call{Request: request}
	err := memoryLoop{m}.Do(ctx, func(done func()) func(error) {
		e := m.engine
		call.Notify = done
		e.Start(call)
		return func(reason error) { e.Abandon(call, reason) }
	})
	if err != nil {
		return route.Outcome{Err: route.Failed(false, err)}
	}
	return call.Outcome
}

// Messages returns the messages that are overdue or have failed.
func (m *Memory) Messages() []Message {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	var all []Message
	for _, s := range m.open().shards {
		found, err := stuckMessages(s.Meta().Space.Name, s.page)
		if err != nil {
			m.t.Errorf("machinetest: %v", err)
		}
		all = append(all, found...)
	}
	return all
}

// Now returns the time that handlers are told.
func (m *Memory) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open().now.Std()
}

const (
	// patience is how long AwaitWaiting waits, on a machine that may be very busy.
	patience = time.Minute
	// maxSpins bounds how many times in a row Advance may have to stop after a microsecond.
	maxSpins = 10_000
)

// Advance moves the clock on by d. It stops at each timer, each delayed message and each end of a Wait on the way, so
// every handler runs at its own time, and all have run when it returns.
func (m *Memory) Advance(d time.Duration) {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if d < 0 {
		m.t.Errorf("machinetest: Advance(%v): a shard's time never goes back", d)
	}
	e := m.open()
	for end, spins := e.now.Add(d), 0; e.now < end; {
		next := e.nextStop(end)
		spins++
		if next > e.now+1 {
			spins = 0
		}
		if spins > maxSpins {
			m.t.Errorf("machinetest: at %v, a handler keeps setting a timer or waiting for a time that has already come", e.now.Std())
			return
		}
		e.moveTo(next)
	}
}

// AwaitWaiting blocks until at least n calls are parked, in a Wait, for a lock or for changes. Use it after starting such calls
// on other goroutines, and before the call or the Advance that is to wake them. It fails the test
// after a minute, so it belongs on the test's own goroutine.
func (m *Memory) AwaitWaiting(n int) {
	m.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		m.mu.Lock()
		waiting := len(slices.DeleteFunc(slices.Clone(m.open().waiting), (*parked).own))
		m.mu.Unlock()
		if waiting >= n {
			return
		}
		if time.Now().After(deadline) {
			m.t.Fatalf("machinetest: after %v, %d calls are waiting, not %d", patience, waiting, n)
		}
	}
}

func (e *engine) shardOf(space string) (*shard, error) {
	if i := slices.IndexFunc(e.shards, func(s *shard) bool { return s.Meta().Space.Name == space }); i >= 0 {
		return e.shards[i], nil
	}
	names := make([]string, len(e.shards))
	for i, s := range e.shards {
		names[i] = s.Meta().Space.Name
	}
	return nil, noSpace(space, names)
}

// Name implements courier.Spaces.
func (e *engine) Name(id base.SpaceID) string { return e.shards[id-firstSpace].Meta().Space.Name }

// Dropped implements courier.Spaces.
func (e *engine) Dropped(base.SpaceID) bool { return false }
