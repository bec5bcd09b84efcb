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

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/openfiles"
)

const (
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
	s := &Server{listener: openfiles.Guard(on, logger), served: make(chan struct{})}
	if store != nil {
		s.listener = tls.NewListener(s.listener, store.ServerConfig())
	}
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	s.http = http.Server{
		Handler:           counted(handler),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       transferTimeout,
		WriteTimeout:      transferTimeout,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       openfiles.WithConn,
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

// counted keeps a connection from passing for idle while it has a request. One that reads or writes
// data needs a client's seat too, which the node's services see to.
func counted(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := openfiles.ConnFrom(r.Context())
		_ = conn.Begin(openfiles.Operator) // Only a client is ever refused.
		defer conn.End(openfiles.Operator)
		handler.ServeHTTP(w, r)
	})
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
