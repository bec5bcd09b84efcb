package rpc

import (
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/openfiles"
	"github.com/shardd/shardd/internal/wire/codec"
)

// listener remembers the connections that may still be in their handshake. gRPC's Stop waits for
// those rather than close them, so anyone who connects and says nothing would hold it up.
type listener struct {
	net.Listener
	mu      sync.Mutex
	recent  []acceptedConn
	aborted bool
}

type acceptedConn struct {
	net.Conn
	at time.Time
}

func newListener(port net.Listener, in *intake, logger *slog.Logger) *listener {
	return &listener{Listener: openfiles.Guard(meteredListener{userTimeouts{port}, in}, logger)}
}

// userTimeouts does for each socket what gRPC cannot, once that is wrapped.
type userTimeouts struct{ net.Listener }

func (l userTimeouts) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		codec.SetUserTimeout(conn)
	}
	return conn, err
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.aborted {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	now := time.Now()
	l.recent = append(l.recent, acceptedConn{conn, now})
	l.recent = l.recent[slices.IndexFunc(l.recent, func(c acceptedConn) bool { return now.Sub(c.at) <= handshakeTimeout }):]
	return conn, nil
}

func (l *listener) abort() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.aborted = true
	_ = l.Close()
	for _, conn := range l.recent {
		_ = conn.Close()
	}
}

func (l *listener) closed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.aborted
}
