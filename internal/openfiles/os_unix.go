//go:build unix

package openfiles

import (
	"math"
	"syscall"
)

// processLimit is the soft limit, which Go has raised to the hard one at start-up.
func processLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Only a bad argument makes it fail.
	return int(min(limit.Cur, math.MaxInt32))
}
