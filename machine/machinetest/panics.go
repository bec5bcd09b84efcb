package machinetest

import (
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
)

// panicLog writes a handler's panic and its stack to a test's log, once for each handler and cause. It is also an
// apply.Supervisor that bars nothing.
type panicLog struct {
	t      testing.TB
	logged map[[2]string]bool
}

func newPanicLog(t testing.TB) panicLog { return panicLog{t, map[[2]string]bool{}} }

func (l panicLog) log(operation, key, cause, frames string) {
	if kind := [2]string{operation, cause}; !l.logged[kind] {
		l.logged[kind] = true
		l.t.Logf("machinetest: handler %q panicked on key %.256q: %s\n%s", operation, key, cause, frames)
	}
}

func (panicLog) Barred(base.SpaceID, string, []byte) string { return "" }
func (panicLog) Begin(base.SpaceID, string, []byte)         {}
func (panicLog) End()                                       {}

func (l panicLog) Panicked(_ base.SpaceID, operation string, key []byte, cause string, stack []byte) {
	l.log(operation, string(key), cause, job.HandlerFrames(stack))
}
