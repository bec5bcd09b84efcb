package peer

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// gRPC sets the timeout only on a connection that it is given bare, which one under TLS is not.
func TestDialledSocketHasAUserTimeoutBeforeTLSWrapsIt(t *testing.T) {
	conn, err := Self{}.dialTCP(t.Context(), startStub(t, 1).self.Node.GetAddress())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	socket, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	var timeout int
	_ = socket.Control(func(fd uintptr) { timeout, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT) })
	if err != nil || timeout == 0 {
		t.Errorf("TCP_USER_TIMEOUT is %d, with error %v", timeout, err)
	}
}
