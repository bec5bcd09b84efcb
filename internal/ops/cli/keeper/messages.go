//go:build linux || darwin

package keeper

import (
	"time"

	"golang.org/x/sys/unix"
)

// moment is a reading of the monotonic clock that all processes share. Unlike a duration, it stays
// true if either process is paused while a message is on its way.
type moment time.Duration

func now() moment {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // Only a bad argument makes it fail.
	return moment(t.Nano())
}

// order is a Lease, as the keeper is told it.
type order struct {
	Term, Kill moment
	Grace      time.Duration
}

// orderOf reads the shared clock first, so that a pause in here can only shorten the lease.
func orderOf(lease Lease, grace time.Duration) order {
	at := now()
	return order{at + moment(time.Until(lease.Term)), at + moment(time.Until(lease.Kill)), grace}
}

// report is the keeper's one answer, which it gives when every process has ended.
type report struct {
	Exit Exit
	// NotStarted is why the command did not run, if it did not.
	NotStarted string
}
