// Package load is the one load that every system gets: its keys, its loops and its count of the calls.
// It depends on no system, so that a peer with no client protocol can run it in its own process.
package load

import "context"

// Store is what the load calls.
type Store interface {
	// Write returns once a majority has synced the value. It does not keep value.
	Write(ctx context.Context, key string, value []byte) error
	// Read is linearizable.
	Read(ctx context.Context, key string) ([]byte, error)
}

// Driver puts load on one store. Open comes first, and each Start is followed by a Stop.
type Driver interface {
	Open(ctx context.Context, data Data) error
	// Start starts calls, which end at Stop or with ctx.
	Start(ctx context.Context, pace Pace) error
	// Lap returns the calls that have ended since the last lap.
	Lap(ctx context.Context) (*Tally, error)
	// Stop waits for the calls outstanding, so that one that is stuck is counted, and returns the last lap.
	Stop(ctx context.Context) (*Tally, error)
	// ReadBack checks the keys written, or a random sample of them. No calls may be running.
	ReadBack(ctx context.Context) error
}

// NewDriver returns a driver that calls store from this process.
func NewDriver(store Store) Driver { return &local{store: store} }

type local struct {
	runner
	store Store
	data  *dataset
}

func (d *local) Open(ctx context.Context, data Data) error {
	if d.data = newDataset(d.store, data); data.Filled {
		return d.data.fill(ctx)
	}
	return nil
}

func (d *local) Start(ctx context.Context, pace Pace) error {
	d.loop = startLoop(ctx, pace, func(worker int) call { return d.data.caller(pace, worker) }, d.data.probe)
	return nil
}

func (d *local) ReadBack(ctx context.Context) error { return d.data.readBack(ctx) }

// runner is the part of a Driver that counts and stops a loop in this process.
type runner struct{ loop *loop }

func (r *runner) Lap(context.Context) (*Tally, error) { return r.loop.counter.lap(), nil }

func (r *runner) Stop(ctx context.Context) (*Tally, error) {
	r.loop.stop()
	return r.Lap(ctx)
}
