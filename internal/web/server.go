package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/shardd/shardd/internal/certs"
)

const (
	// maxConnections bounds the goroutines that HTTP can cost. Further callers wait to be accepted.
	maxConnections = 4096
	// maxHeaderBytes has room for the longest key with every byte escaped.
	maxHeaderBytes = 64 << 10
	// headerTimeout covers the TLS handshake too.
	headerTimeout = 10 * time.Second
	// transferTimeout bounds reading a request, and writing a reply once it is ready.
	transferTimeout = 30 * time.Second
	idleTimeout     = time.Minute
)

// Server serves HTTP/1.1 on one port.
type Server struct {
	listener net.Listener
	http     http.Server
	// connections counts those that are open, and so every handler that runs.
	connections sync.WaitGroup
	cancel      context.CancelFunc
	served      chan struct{}
}

// Listen takes the port for a Server.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the port of %s is in use: stop what holds it, or choose another with --http: %w", address, syscall.EADDRINUSE)
	} else if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP on %s: %w", address, err)
	}
	return listener, nil
}

// Serve serves handler on a listener, which it then owns, until Stop. It calls failed if it has to
// end sooner. With no store it serves plain text.
func Serve(on net.Listener, handler http.Handler, store *certs.Store, logger *slog.Logger, failed func(error)) *Server {
	s := &Server{listener: netutil.LimitListener(on, maxConnections), served: make(chan struct{})}
	if store != nil {
		s.listener = tls.NewListener(s.listener, store.ServerConfig())
	}
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	s.http = http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       transferTimeout,
		WriteTimeout:      transferTimeout,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnState:         s.count,
		// Anyone who can reach the port can cause these lines, by a failed handshake.
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	go func() {
		defer close(s.served)
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			failed(fmt.Errorf("cannot accept HTTP connections: %w", err))
		}
	}()
	return s
}

func (s *Server) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.connections.Done()
	}
}

// Stop closes the port, gives the replies under way up to grace to leave, and waits for every handler.
func (s *Server) Stop(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = s.http.Shutdown(ctx)
	s.cancel()
	_ = s.http.Close()
	<-s.served
	s.connections.Wait()
}
