package codec

import (
	"context"
	"net"
	"net/url"
)

// Target returns what to give grpc.NewClient for a host and port. A name is then looked up afresh at
// each dial. The target is a URL, so the % of an IPv6 zone must be escaped.
func Target(address string) string {
	return (&url.URL{Scheme: "passthrough", Path: "/" + address}).String()
}

// Dial opens a TCP connection to a node, for a caller that wraps it before gRPC sees it.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		SetUserTimeout(conn)
	}
	return conn, err
}
