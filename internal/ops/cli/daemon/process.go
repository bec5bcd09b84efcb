package daemon

import (
	"os"
	"runtime/debug"
	"slices"

	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/memory/detect"
	"github.com/shardd/shardd/internal/ops/cli"
)

// maxStackBytes is where a goroutine's stack overflows. With Go's own limit of a gigabyte, the kernel might kill the
// process first, and leave no output to show which handler it was.
const maxStackBytes = 64 << 20

// limitStacks holds for the rest of the process's life.
func limitStacks() { debug.SetMaxStack(maxStackBytes) }

// tuneProcess fits the process to a node that has it to itself, until release is called. A node that
// is embedded leaves such things to its program.
func tuneProcess(budget int64) (release func()) {
	relaxTimers()
	limitStacks()
	return limitHeap(memory.Divide(budget).GoLimit(1, hasCgo()))
}

// budgetOfEach returns the memory of each of the process's nodes. flag is --memory, if given says so.
func budgetOfEach(nodes int, flag cli.Size, given bool) (int64, error) {
	if !given {
		return max(detect.Budget()/int64(nodes), memory.Least), nil
	}
	total := int64(flag.Bytes)
	if err := memory.Check(total, nodes); err != nil {
		return 0, cli.Usagef("%w", err)
	}
	return total / int64(nodes), nil
}

// limitHeap sets Go's memory limit, unless GOMEMLIMIT has.
func limitHeap(limit int64) (restore func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	was := debug.SetMemoryLimit(limit)
	return func() { debug.SetMemoryLimit(was) }
}

func hasCgo() bool {
	info, known := debug.ReadBuildInfo()
	return !known || slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}
