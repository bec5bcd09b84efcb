package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"time"
)

// handshakeRecord is the first byte that a TLS client sends.
const handshakeRecord = 0x16

var (
	errPlaintext     = errors.New("it needs TLS, and the connection is plain text: give a certificate directory with --certs")
	errNoCertificate = errors.New("it needs a client certificate, and none was shown: make one with `shardctl certs client`")
)

// ServerConfig returns the settings for a node's listener. They let everyone connect, with any
// certificate or none: serve nothing that needs a role without asking Identify.
func (s *Store) ServerConfig() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequestClientCert,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &s.current(0).pair, nil },
	}
}

// Identify returns who is at the other end of a connection that was accepted with ServerConfig, as
// of now, or why that is not known, in words for the client. state is nil for plain text.
func (s *Store) Identify(state *tls.ConnectionState) (Identity, error) {
	client, err := s.current(recheckInterval).verifyClient(state, time.Now())
	return client.Identity, err
}

func (t trust) verifyClient(state *tls.ConnectionState, now time.Time) (verified, error) {
	switch {
	case state == nil:
		return verified{}, errPlaintext
	case len(state.PeerCertificates) == 0:
		return verified{}, errNoCertificate
	}
	return t.verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth, now)
}

// Accept does a server's handshake for HTTP/2, within the socket's deadline. A client that is
// refused, even one that speaks plain text, still gets a connection for a short while, on which to
// be told why. Any other's is closed once its certificate would be refused.
func (s *Store) Accept(socket net.Conn) (net.Conn, Caller, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(socket, first); err != nil {
		return nil, Caller{}, err
	}
	var (
		conn  net.Conn = &peekedConn{socket, io.MultiReader(bytes.NewReader(first), socket)}
		state *tls.ConnectionState
	)
	if first[0] == handshakeRecord {
		config := s.ServerConfig()
		config.NextProtos = []string{http2}
		secured := tls.Server(conn, config)
		if err := secured.Handshake(); err != nil { //nolint:noctx // The socket has a deadline.
			return nil, Caller{}, err
		}
		conn, state = secured, new(secured.ConnectionState())
	}
	check := func(t trust, now time.Time) (verified, error) { return t.verifyClient(state, now) }
	m := s.loaded.Load()
	client, refused := check(m.trust, time.Now())
	if refused != nil {
		return briefly(conn, socket), Caller{Refused: refused}, nil
	}
	return s.watch(conn, socket, m, client, check), Caller{Identity: client.Identity}, nil
}

// peekedConn gives back what was read ahead.
type peekedConn struct {
	net.Conn
	reader io.Reader
}

func (c *peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
