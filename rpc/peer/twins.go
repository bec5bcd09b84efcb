package peer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/refusal"
)

// A node that calls from a new address has either moved, or is a second process that runs from a copy of its
// directory. If it has moved, its stream from the old address has ended or gone silent.

// maxTwinWatch bounds each of the two looks at that stream, so that both fit in the caller's dialTimeout.
const maxTwinWatch = 2 * time.Second

// inflow is an open stream of control frames from a peer. A running peer sends one at every heartbeat.
type inflow struct {
	from   card
	frames atomic.Uint64
	ended  chan struct{}
}

// inflows is all such streams.
type inflows struct {
	mu   sync.Mutex
	open []*inflow
}

func (all *inflows) add(in *inflow) {
	all.mu.Lock()
	defer all.mu.Unlock()
	in.ended = make(chan struct{})
	all.open = append(all.open, in)
}

func (all *inflows) remove(in *inflow) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = slices.DeleteFunc(all.open, func(other *inflow) bool { return other == in })
	close(in.ended)
}

// rival returns the latest stream of the same node from another address, or nil.
func (all *inflows) rival(of card) *inflow {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, in := range slices.Backward(all.open) {
		if in.from.node.GetId() == of.node.GetId() && in.from.node.GetAddress() != of.node.GetAddress() {
			return in
		}
	}
	return nil
}

// checkTwin refuses a caller whose node still runs elsewhere. It looks twice, since the last frames of a
// process that has died may still be arriving during the first look.
func (all *inflows) checkTwin(ctx context.Context, from card, electionTimeout time.Duration) error {
	rival := all.rival(from)
	if rival == nil {
		return nil
	}
	for range 2 {
		before := rival.frames.Load()
		select {
		case <-time.After(min(electionTimeout/4, maxTwinWatch)):
		case <-rival.ended:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		if rival.frames.Load() == before {
			return nil
		}
	}
	return refusal.New(refusal.Conflict, "node %q is already running at %q, so one of the two data directories is a "+
		"copy of the other: leave that node running, and give this one an empty directory and a name of its own",
		from.node.GetName(), rival.from.node.GetAddress())
}
