package peer

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire/codec"
)

// dialTimeout bounds one attempt to connect, and then the wait for the other end to accept.
const dialTimeout = 5 * time.Second

// Dial opens a connection to a node, with TLS if this one has certificates. It is subject to the
// node's injected faults.
func (s Self) Dial(ctx context.Context, address string) (net.Conn, error) {
	return s.dialAt(ctx, address, address)
}

// dialAt connects to endpoint, and expects there the certificate of address's host.
func (s Self) dialAt(ctx context.Context, address, endpoint string) (net.Conn, error) {
	socket, err := s.dialTCP(ctx, endpoint)
	if err != nil || s.Certs == nil {
		return socket, err
	}
	return s.Certs.Secure(ctx, socket, address)
}

func (s Self) dialTCP(ctx context.Context, address string) (net.Conn, error) {
	if s.Faults != nil {
		return s.Faults.Dial(ctx, address, codec.Dial)
	}
	return codec.Dial(ctx, address)
}

// Conn is gRPC over exactly one TCP connection. Left to itself gRPC would redial on its own
// schedule, and reduce the reason for a failure to text. Failover needs to know at once, and for
// certain, that a port refuses connections.
type Conn struct {
	*grpc.ClientConn
	socket net.Conn
}

var errConnectionLost = errors.New("the connection was lost")

// Connect opens a connection to the node at address, which the caller closes.
func (s Self) Connect(ctx context.Context, address string) (*Conn, error) {
	return s.connectAt(ctx, address, address)
}

// connectAt is Connect for one of the endpoints that the name in address stands for.
func (s Self) connectAt(ctx context.Context, address, endpoint string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := s.dialAt(ctx, address, endpoint)
	if err != nil {
		return nil, err
	}
	unused := make(chan net.Conn, 1)
	unused <- socket
	once := grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
		select {
		case c := <-unused:
			return c, nil
		default:
			return nil, errConnectionLost
		}
	})
	conn, err := grpc.NewClient(codec.Target(address), append(codec.DialOptions(), once)...)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &Conn{conn, socket}, nil
}

// Close shuts the socket first, or gRPC would wait seconds to say goodbye to a peer that does not read.
func (c *Conn) Close() {
	_ = c.socket.Close()
	_ = c.ClientConn.Close()
}

// Distrusted reports whether a connection or call failed because one end does not accept the other's
// certificate. That says nothing of whether the other end is alive.
func Distrusted(err error) bool {
	return errors.Is(err, certs.ErrMismatch) || refusal.Is(err, refusal.Unauthenticated) || refusal.Is(err, refusal.Denied)
}
