package openfiles

import (
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const testLimit = 256

// port is a listener to which a test always has another connection waiting.
type port struct {
	net.Listener
	open int
}

func (p *port) Addr() net.Addr { return &net.TCPAddr{} }

func (p *port) Accept() (net.Conn, error) {
	p.open++
	return &socket{port: p}, nil
}

type socket struct {
	net.Conn
	port   *port
	closed bool
}

func (s *socket) Read(p []byte) (int, error) { return len(p), nil }

func (s *socket) Close() error {
	if !s.closed {
		s.closed = true
		s.port.open--
	}
	return nil
}

type rig struct {
	*testing.T
	port     port
	log      strings.Builder
	listener *listener
}

func guarded(t *testing.T, story func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.listener = newGate(func() int { return testLimit }).guard(&r.port, slog.New(slog.NewTextHandler(&r.log, nil)))
		story(r)
	})
}

func (r *rig) silent() *Conn {
	conn, _ := r.listener.Accept()
	if r.port.open > testLimit/2 {
		r.Fatalf("%d connections are open", r.port.open)
	}
	return conn.(*Conn)
}

func (r *rig) speaking() *Conn {
	c := r.silent()
	_, _ = c.Read([]byte{0})
	return c
}

func (r *rig) calling(role Role) *Conn {
	c := r.speaking()
	if err := c.Begin(role); err != nil {
		r.Fatal(err)
	}
	return c
}

// fill takes every seat that clients may have.
func (r *rig) fill() (clients []*Conn) {
	for {
		c := r.speaking()
		if err := c.Begin(Client); errors.Is(err, ErrFull) {
			return clients
		}
		clients = append(clients, c)
	}
}

func closed(c *Conn) bool { return c.Conn.(*socket).closed }

func TestCallsUnderWayOutlastAFloodOfIdleConnections(t *testing.T) {
	guarded(t, func(r *rig) {
		kept := []*Conn{r.calling(Peer), r.calling(Operator)}
		kept = append(kept, r.fill()...)
		for range testLimit {
			r.silent()
			r.speaking()
		}
		for i, c := range kept {
			if closed(c) {
				r.Errorf("connection %d was closed", i)
			}
		}
		if lines := strings.Count(r.log.String(), "turned away"); lines != 1 {
			r.Errorf("the log has %d warnings", lines)
		}
	})
}

func TestNewcomerHasTimeForItsFirstCall(t *testing.T) {
	guarded(t, func(r *rig) {
		r.fill()
		newcomer, began := r.speaking(), time.Now()
		for !closed(newcomer) {
			r.silent()
		}
		if had := time.Since(began); had < guestGrace {
			r.Errorf("it was closed after %v", had)
		}
	})
}

func TestPeerGetsInWhileEveryConnectionIsBusy(t *testing.T) {
	guarded(t, func(r *rig) {
		clients := r.fill()
		for range testLimit {
			r.calling(Operator)
		}
		if peer := r.calling(Peer); closed(peer) || closed(clients[0]) {
			r.Error("the wrong connection was closed")
		}
	})
}

func TestSeatIsFreeOnceItsCallsOrItsConnectionEnd(t *testing.T) {
	guarded(t, func(r *rig) {
		clients := r.fill()
		if err := clients[0].Begin(Client); err != nil {
			r.Fatalf("a second call on a seated connection: %v", err)
		}
		clients[0].End(Client)
		clients[1].End(Client)
		_ = clients[2].Close()
		clients[2].End(Client)
		if freed := len(r.fill()); freed != 2 {
			r.Errorf("%d seats were freed", freed)
		}
	})
}
