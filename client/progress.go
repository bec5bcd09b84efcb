package client

import (
	"context"
	"fmt"
	"time"
)

// stallLimit is how long a backup or a restore waits for the cluster. That is enough for a failover
// or a restart, and keeps one that runs unattended from hanging for ever.
const stallLimit = time.Minute

// Progress is how far a backup, a restore or a check of a backup has come. Calls that report it never
// overlap.
type Progress struct {
	// Step says in words what is being done.
	Step string
	// Done out of Total is how much of the step is behind.
	Done, Total uint64
}

// progressWatch passes progress on, and ends a context when there is none.
type progressWatch struct {
	report func(Progress)
	stall  *time.Timer
	cancel context.CancelCauseFunc
}

func watchProgress(ctx context.Context, report func(Progress)) (context.Context, *progressWatch) {
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(stallLimit, func() { cancel(stalled{}) })
	return ctx, &progressWatch{report, stall, cancel}
}

func (w *progressWatch) note(p Progress) {
	if w.report != nil {
		w.report(p)
	}
	w.allow(stallLimit)
}

// allow sets how long it may be until the next progress.
func (w *progressWatch) allow(d time.Duration) { w.stall.Reset(d) }

func (w *progressWatch) stop() {
	w.stall.Stop()
	w.cancel(nil)
}

type stalled struct{}

func (stalled) Error() string {
	return fmt.Sprintf("no progress for %v (see `shardctl status`)", stallLimit)
}

func (stalled) Unwrap() error { return context.Canceled }
