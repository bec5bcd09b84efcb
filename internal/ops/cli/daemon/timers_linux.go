package daemon

import (
	"syscall"
	"time"
)

// timerSlack is how late the kernel may end a thread's sleep. While a process makes system calls, Go's
// monitor thread asks to be woken every 20 µs, and those wake-ups cost a busy node a tenth of its
// time. A lone call waits for no timer.
const timerSlack = time.Millisecond

func relaxTimers() {
	// A build with cgo cannot reach all its threads, and keeps the slack that it was started with.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}
