package certs

import (
	"net"
	"sync"
	"time"
)

// refusedLife is how long a refused client stays connected: enough to ask and be told why, and
// little enough that it soon dials again, perhaps with a better certificate.
const refusedLife = 3 * time.Second

// watchedConn is a connection that a timer may close.
type watchedConn struct {
	net.Conn
	socket net.Conn

	mu     sync.Mutex
	timer  *time.Timer
	closed bool
}

// watch closes conn when the other end's certificate, which was found good by m, no longer is.
func (s *Store) watch(conn, socket net.Conn, m *material, good verified, check func(trust, time.Time) (verified, error)) net.Conn {
	c := &watchedConn{Conn: conn, socket: socket}
	var recheck func()
	recheck = func() {
		if latest, now := s.current(recheckInterval), time.Now(); latest != m || now.After(good.until) {
			var err error
			good, err = check(latest.trust, now)
			if err != nil {
				s.logger.Info("closed a connection whose certificate is no longer good", "address", socket.RemoteAddr().String(), "reason", err)
				_ = c.Close()
				return
			}
			m = latest
		}
		c.after(recheckInterval, recheck)
	}
	c.after(recheckInterval, recheck)
	return c
}

func briefly(conn, socket net.Conn) net.Conn {
	c := &watchedConn{Conn: conn, socket: socket}
	c.after(refusedLife, func() { _ = c.Close() })
	return c
}

func (c *watchedConn) after(wait time.Duration, f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.timer = time.AfterFunc(wait, f)
	}
}

// Close goes straight to the socket. TLS would wait seconds to say goodbye to an end that does not
// read, and HTTP/2's own framing already shows whether anything was cut off.
func (c *watchedConn) Close() error {
	c.mu.Lock()
	c.closed = true
	c.timer.Stop()
	c.mu.Unlock()
	return c.socket.Close()
}
