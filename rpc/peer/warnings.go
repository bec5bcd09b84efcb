package peer

import (
	"log/slog"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base"
)

const (
	// A mismatch lasts until someone mends it, and every redial meets it again.
	warnInterval = 5 * time.Minute
	// maxWarnSubjects bounds the memory, and the lines in an interval, that strangers can cost.
	maxWarnSubjects = 64
)

// warnings logs a lasting problem with a node now and then, rather than each time it shows.
type warnings struct {
	logger *slog.Logger
	mu     sync.Mutex
	since  time.Time
	warned map[base.NodeID]bool
}

func (w *warnings) warn(about base.NodeID, message string, args ...any) {
	w.mu.Lock()
	if w.warned == nil || time.Since(w.since) > warnInterval {
		w.since, w.warned = time.Now(), map[base.NodeID]bool{}
	}
	due := !w.warned[about] && len(w.warned) < maxWarnSubjects
	if due {
		w.warned[about] = true
	}
	w.mu.Unlock()
	if due {
		w.logger.Warn(message, args...)
	}
}
