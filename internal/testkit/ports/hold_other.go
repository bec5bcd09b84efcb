//go:build !linux

package ports

import (
	"fmt"
	"net"
)

// hold only checks that a port is free now, or finds one if that is 0. A server could not listen on
// one that was held.
func hold(port int) (held int, release func(), err error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return 0, nil, err
	}
	return listener.Addr().(*net.TCPAddr).Port, func() {}, listener.Close()
}
