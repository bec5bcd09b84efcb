package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"
)

// http2 is the protocol that gRPC's ends agree on in the handshake.
const http2 = "h2"

// ErrMismatch is matched by a failure of Secure that will last until someone changes a certificate
// or a setting. Any other is the network's.
var ErrMismatch = errors.New("no secure connection")

var errNoTLS = errors.New("it does not speak TLS: start the node with --certs, or connect without")

// Secure does a client's handshake for HTTP/2 with the node that was dialled at address. The
// connection is closed once the node's certificate would be refused. On failure, so is the socket.
func (s *Store) Secure(ctx context.Context, socket net.Conn, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	var (
		m       = s.current(0)
		chain   []*x509.Certificate
		node    verified
		refused error
	)
	conn := tls.Client(socket, &tls.Config{
		MinVersion:           tls.VersionTLS13,
		ServerName:           host,
		NextProtos:           []string{http2},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &m.pair, nil },
		// VerifyConnection does all that this turns off, and also demands the role of a node.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain = state.PeerCertificates
			node, refused = m.verifyNode(chain, time.Now())
			// A node reaches itself over loopback, which its certificate need not name.
			if refused == nil && !chain[0].Equal(m.pair.Leaf) {
				refused = checkHost(chain[0], host)
			}
			return refused
		},
	})
	err := conn.HandshakeContext(ctx)
	if err == nil {
		return s.watch(conn, socket, m, node, func(t trust, now time.Time) (verified, error) { return t.verifyNode(chain, now) }), nil
	}
	_ = socket.Close()
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return nil, fmt.Errorf("%w to %s: %w", ErrMismatch, address, errNoTLS)
	}
	if refused != nil {
		return nil, fmt.Errorf("%w to %s: its %w", ErrMismatch, address, refused)
	}
	return nil, fmt.Errorf("the TLS handshake with %s failed: %w", address, err)
}
