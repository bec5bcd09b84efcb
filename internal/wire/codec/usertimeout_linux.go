package codec

import (
	"net"

	"golang.org/x/sys/unix"
)

// SetUserTimeout has the kernel end a TCP connection whose data stays unacknowledged for as long as
// a ping may. gRPC does that itself, but only to a connection that nothing has wrapped.
func SetUserTimeout(conn net.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	// If either call fails, pings still find a dead connection.
	if socket, err := tcp.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(pingTimeout.Milliseconds()))
		})
	}
}
