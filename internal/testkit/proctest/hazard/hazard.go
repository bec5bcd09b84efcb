// Package hazard has machines whose handlers do whatever harm a caller names, for tests on real processes.
package hazard

import (
	"io"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/shardd/shardd/machine"
)

// Harm is what a handler is to do. The empty one is nothing.
type Harm string

// The ways to end a process, or to keep an applier.
const (
	Overflow Harm = "overflow"
	Exit     Harm = "exit"
	Hog      Harm = "hog"
	Loop     Harm = "loop"
	Block    Harm = "block"
)

// MendedSuffix ends the name of a program in which the handlers do no harm.
const MendedSuffix = "-mended"

// Machine keeps a count for each key.
var Machine = machine.New("hazard")

var (
	count = machine.NewValue[int](Machine, "count")
	fused = machine.NewValue[Harm](Machine, "fused")

	// Add does its harm, and then counts.
	Add = machine.NewCommand(Machine, "add", func(tx *machine.Tx, harm Harm) (int, error) {
		harm.do()
		count.Set(tx, count.Get(tx)+1)
		return count.Get(tx), nil
	})
	// Get does its harm if the key begins with "bad", and then returns the count.
	Get = machine.NewQuery(Machine, "get", func(v *machine.View, harm Harm) (int, error) {
		if strings.HasPrefix(v.Key(), "bad") {
			harm.do()
		}
		return count.Get(v), nil
	})
	// Fuse sets a timer that does what Add does.
	Fuse = machine.NewCommand(Machine, "fuse", func(tx *machine.Tx, harm Harm) (int, error) {
		fused.Set(tx, harm)
		bang.Set(tx, tx.Now().Add(200*time.Millisecond))
		return 0, nil
	})
	bang = machine.NewTimer(Machine, "bang", func(tx *machine.Tx) error {
		fused.Get(tx).do()
		count.Set(tx, count.Get(tx)+1)
		return nil
	})
)

// FSM does its argument's harm, and keeps nothing.
var FSM = machine.NewFSM("hazard-fsm", func() *void { return new(void) })

type void struct{}

func (*void) Apply(_ machine.Entry, harm Harm) (int, error) { harm.do(); return 0, nil }
func (*void) Query(_ string, harm Harm) (int, error)        { harm.do(); return 0, nil }
func (*void) Snapshot(io.Writer) error                      { return nil }
func (*void) Restore(io.Reader) error                       { return nil }

func (h Harm) do() {
	if strings.HasSuffix(os.Args[0], MendedSuffix) {
		return
	}
	switch h {
	case Overflow:
		debug.SetMaxStack(4 << 20) // On a busy machine a deeper stack takes so long to fill that it passes for a hang.
		os.Exit(recurse(0))        // It never gets as far as to exit.
	case Exit:
		os.Exit(7)
	case Hog:
		hog()
	case Loop:
		for { //nolint:staticcheck // It is meant to spin.
		}
	case Block:
		select {}
	}
}

func recurse(depth int) int { return recurse(depth+1) + 1 } //nolint:staticcheck // It is meant to overflow.

// hog allocates without end, under a limit of the process's own. Where that is not enforced, it stands in for the
// kernel itself.
func hog() {
	const limit, step = 768 << 20, 8 << 20
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}); err == nil {
		var held [][]byte
		for len(held)*step < limit {
			held = append(held, make([]byte, step))
		}
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}
