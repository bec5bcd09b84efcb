package openfiles

import (
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// ErrFull means that clients hold all the connections that they may.
var ErrFull = errors.New("clients hold all the connections that its memory and its limit of open files allow")

// Conn is an accepted connection. It is a guest except while a client's or a peer's call is under
// way on it.
type Conn struct {
	net.Conn
	listener *listener
	// spoke is set once it has sent anything.
	spoke atomic.Bool

	// The gate's mutex guards these. active is when a call last began or ended.
	accepted, active time.Time
	calls            [roles]int
	// turnedAway is when a client's call was first refused, unless a later one was let in.
	turnedAway time.Time
	removed    bool
}

// remoteAddr lets a connection be found through TLS, gRPC and HTTP, which all pass its address on.
type remoteAddr struct {
	net.Addr
	conn *Conn
}

// RemoteAddr returns an address that ConnAt can take.
func (c *Conn) RemoteAddr() net.Addr { return remoteAddr{c.Conn.RemoteAddr(), c} }

// ConnAt returns the connection whose RemoteAddr gave address, or nil.
func ConnAt(address net.Addr) *Conn {
	remote, _ := address.(remoteAddr)
	return remote.conn
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.spoke.Load() {
		c.spoke.Store(true)
	}
	return n, err
}

// CloseWrite lets HTTP deliver its answer to a request that it has not read to the end.
func (c *Conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close closes the connection, and gives its place up.
func (c *Conn) Close() error {
	err := c.Conn.Close()
	g := c.listener.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.remove(c)
	return err
}

// Begin says that a call has begun on the connection. Unless it returns ErrFull, which only a
// Client can get, the caller calls End with the same role.
func (c *Conn) Begin(role Role) error {
	if c.begin(role) {
		return nil
	}
	c.listener.warn()
	return ErrFull
}

func (c *Conn) begin(role Role) bool {
	g := c.listener.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if role == Client && c.calls[Client] == 0 && c.calls[Peer] == 0 {
		if !g.hasSeat() {
			if c.turnedAway.IsZero() {
				c.turnedAway = time.Now()
			}
			return false
		}
		c.turnedAway = time.Time{}
	}
	c.countCall(role, +1)
	return true
}

// End says that a call has ended.
func (c *Conn) End(role Role) {
	g := c.listener.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	c.countCall(role, -1)
}

func (c *Conn) countCall(role Role, change int) {
	g := c.listener.gate
	g.count(c, -1)
	c.calls[role] += change
	c.active = time.Now()
	g.count(c, +1)
}

// dispensableAt ranks a guest: the one with the earliest time is closed first.
func (c *Conn) dispensableAt() time.Time {
	switch {
	case c.calls[Operator] > 0:
		return c.active.Add(busyRank)
	case !c.turnedAway.IsZero():
		return c.turnedAway.Add(silentGrace)
	case !c.spoke.Load():
		return c.accepted.Add(silentGrace)
	default:
		return c.active.Add(guestGrace)
	}
}
