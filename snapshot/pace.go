package snapshot

import (
	"sync"
	"time"
)

const (
	// A node is busy if it did busyWork pieces of other work in each paceWindow. Heartbeats and the
	// bookkeeping of a move stay below that, and one client that waits for each reply is above it.
	paceWindow = 100 * time.Millisecond
	busyWork   = 5

	// minRest lets small debts add up, since a sleep costs about as much as a chunk.
	minRest = 2 * time.Millisecond
	// maxCredit is how much of a sleep that ran over is made up for.
	maxCredit = 10 * time.Millisecond
	// maxRest is well below the silence that ends a stream, however long the disk has just stalled.
	maxRest = time.Second
)

// Pace shares a node between its snapshots, both sent and received, and the rest of its work. While
// there is other work, all transfers together use the disk and the processor for four fifths of the
// time, and otherwise for all of it. Counting time, not bytes, needs no setting for the disk's speed.
//
// The zero value is ready, and it is safe for concurrent use.
type Pace struct {
	mu sync.Mutex
	// paidAt is when the transfers' work so far will have been followed by its share of rest.
	paidAt time.Duration

	busy        bool
	windowStart time.Duration
	windowWork  uint64
}

// Rest returns how long a transfer must pause, after it spent from start to now on one chunk. The
// times are on a clock that never goes back. otherWork counts the node's log writes and batches of
// calls so far.
func (p *Pace) Rest(start, now time.Duration, otherWork uint64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if windows := (now - p.windowStart) / paceWindow; windows > 0 && otherWork >= p.windowWork {
		p.busy = otherWork-p.windowWork >= busyWork*uint64(windows)
		p.windowStart, p.windowWork = now, otherWork
	}
	if !p.busy {
		p.paidAt = now
		return 0
	}
	p.paidAt = min(max(p.paidAt, start-maxCredit)+(now-start)*5/4, now+maxRest)
	if rest := p.paidAt - now; rest >= minRest {
		return rest
	}
	return 0
}
