package daemon

import "runtime"

// ballastBytes is allocated and never touched. It lets the heap grow by that much more between
// collections, which matters while the heap is small and, unlike GOGC, costs no more when it is large.
const ballastBytes = 64 << 20

// tuneProcess fits the process to a node that has it to itself, until release is called. A node that
// is embedded leaves such things to its program.
func tuneProcess() (release func()) {
	relaxTimers()
	ballast := make([]byte, ballastBytes)
	return func() { runtime.KeepAlive(ballast) }
}
