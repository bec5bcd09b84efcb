package job

import (
	"sync/atomic"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// Evaluation is the part of a Run in which a leader makes a delta.
type Evaluation struct {
	Work   apply.Work
	Budget *DeltaBudget

	// Evaluated has no delta if the budget was spent, or if the replica parked first. Its bytes have been added to the
	// budget, and whoever takes the job back must take them off.
	apply.Evaluated

	hurried atomic.Bool
}

// Hurry has the delta end once the running handler has returned. It may be called while the job is out.
func (e *Evaluation) Hurry() { e.hurried.Store(true) }

func (e *Evaluation) run(shard *apply.Shard, db *statedb.DB) (err error) {
	if !e.Budget.Spent() {
		e.Work.Hurried = e.hurried.Load
		e.Evaluated, err = shard.Evaluate(db, &e.Work)
		e.Budget.Add(e.Bytes)
	}
	return err
}

// DeltaBudget bounds the memory of all the deltas that a node has made and not yet applied.
//
// A small command can have large effects, and thousands of jobs can be handed out before one has run. So the workers
// look at the budget too, and each can pass it by one delta at most.
type DeltaBudget struct {
	Limit int
	used  atomic.Int64
}

// Add changes the bytes in use.
func (b *DeltaBudget) Add(bytes int) { b.used.Add(int64(bytes)) }

// Used returns the bytes in use.
func (b *DeltaBudget) Used() int { return int(b.used.Load()) }

// Spent reports whether no further delta may be made for now.
func (b *DeltaBudget) Spent() bool { return b.Used() >= b.Limit }
