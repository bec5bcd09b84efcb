//go:build !linux

package proctest

import (
	"errors"
	"net"
	"syscall"
)

// childAttributes leaves a node in this program's process group, so that Ctrl-C ends both.
func childAttributes() *syscall.SysProcAttr { return nil }

// reservePort finds a port that is free now. It cannot hold it, since a node could then not listen.
func reservePort() (port int, release func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, nil, err
	}
	return listener.Addr().(*net.TCPAddr).Port, func() {}, listener.Close()
}

func peakMemory(int) (int64, error) { return 0, errors.ErrUnsupported }
