//go:build !linux

package codec

import "net"

// SetUserTimeout does nothing, since only Linux has TCP_USER_TIMEOUT.
func SetUserTimeout(net.Conn) {}
