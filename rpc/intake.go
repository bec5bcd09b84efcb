package rpc

import (
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// freeIntakeBytes is what a connection may always read, so that small calls pass whatever large ones do.
	freeIntakeBytes = 16 << 10
	// intakeTurns is how many connections go on reading while the intake is full. Only a whole message can be
	// admitted or refused, so some must be allowed to finish theirs.
	intakeTurns = 2
	// intakeTurnTime ends the turn of a connection whose client is slow to finish its message.
	intakeTurnTime = time.Second
	// framingBytes is ample for a call's headers, and for the pings between calls.
	framingBytes = 2 << 10
)

// intake bounds the bytes that have been read from clients' connections, and that no other budget counts yet. gRPC
// reads a whole message before it shows any of it, and lets every connection do so at once. So the bound is kept
// beneath gRPC: while the intake is full, connections take turns, and TCP pushes the other clients back.
type intake struct {
	limit int64
	bytes atomic.Int64
	turns chan struct{}
}

func newIntake(limit int) *intake {
	return &intake{limit: int64(limit), turns: make(chan struct{}, intakeTurns)}
}

func (in *intake) full() bool { return in.bytes.Load() > in.limit }

// meteredListener counts what its connections read against an intake.
type meteredListener struct {
	net.Listener
	intake *intake
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &meteredConn{Conn: conn, intake: l.intake, exempted: make(chan struct{})}, nil
}

// meteredConn is an accepted connection. Its methods other than those of net.Conn do nothing if it is nil.
type meteredConn struct {
	net.Conn
	intake *intake
	// exempted is closed once the connection no longer counts.
	exempted chan struct{}

	mu sync.Mutex
	// bytes is the connection's part of the intake.
	bytes    int64
	isExempt bool
	// turn is set while the connection has one of the turns, and ends it.
	turn *time.Timer
}

// meterOf returns the connection that a call came on, or nil if it came over HTTP or from inside the process.
func meterOf(ctx context.Context) *meteredConn {
	conn := connOf(ctx)
	if conn == nil {
		return nil
	}
	metered, _ := conn.Conn.(*meteredConn)
	return metered
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if c.intake.full() && c.needsTurn() {
		c.awaitTurn()
	}
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isExempt {
		c.count(int64(n))
	}
	return n, err
}

func (c *meteredConn) Close() error {
	c.exempt()
	return c.Conn.Close()
}

func (c *meteredConn) needsTurn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes > freeIntakeBytes && c.turn == nil
}

func (c *meteredConn) awaitTurn() {
	select {
	case c.intake.turns <- struct{}{}:
	case <-c.exempted:
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.bytes
	c.turn = time.AfterFunc(intakeTurnTime, func() { c.expireTurn(held) })
	if held <= freeIntakeBytes || !c.intake.full() {
		c.endTurn() // The need has passed while it waited.
	}
}

// expireTurn ends a turn that began when the connection held that much. If next to nothing has come since, no
// message is on its way. The count is then that of one which its client cancelled, and which gRPC has dropped.
func (c *meteredConn) expireTurn(held int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes-held < framingBytes {
		c.count(-c.bytes)
	}
	c.endTurn()
}

// admitted says that a message of that size has passed to another budget, or has been refused. A little more is
// taken off for its framing, so that the count does not creep up.
func (c *meteredConn) admitted(size int) {
	if c != nil {
		c.passOn(int64(size + size/64 + framingBytes))
	}
}

// streamEnded says that gRPC has dropped whatever it had read for the client's stream.
func (c *meteredConn) streamEnded() {
	if c != nil {
		c.passOn(math.MaxInt64)
	}
}

func (c *meteredConn) passOn(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count(-min(bytes, c.bytes))
	c.endTurn()
}

// exempt stops counting a connection that has closed, or that is a peer's. Peers have a budget of their own, and
// must not wait for clients.
func (c *meteredConn) exempt() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isExempt {
		c.isExempt = true
		close(c.exempted)
		c.count(-c.bytes)
		c.endTurn()
	}
}

// count needs c.mu.
func (c *meteredConn) count(change int64) {
	c.bytes += change
	c.intake.bytes.Add(change)
}

// endTurn needs c.mu.
func (c *meteredConn) endTurn() {
	if c.turn != nil {
		c.turn.Stop()
		c.turn = nil
		<-c.intake.turns
	}
}
