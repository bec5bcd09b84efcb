//go:build !linux

package proctest

import (
	"errors"
	"syscall"
)

// childAttributes leaves a node in this program's process group, so that Ctrl-C ends both.
func childAttributes() *syscall.SysProcAttr { return nil }

func peakMemory(int) (int64, error) { return 0, errors.ErrUnsupported }
