package host

import (
	"time"

	"github.com/shardd/shardd/internal/base"
)

// Clock is the time of a turn. It must be read after the turn's events have arrived.
type Clock struct {
	// Wall stamps entries. It may be wrong, and may jump.
	Wall base.Time
	// Uptime times leases. It counts from the making of the host, never goes back, and goes on
	// while the process is paused.
	Uptime time.Duration
}
