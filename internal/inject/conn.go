package inject

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// maxHeldWrites bounds what a faulty link holds. Past it the writer blocks, as on a full socket.
const maxHeldWrites = 256

// faultyConn obeys a Link. Like TCP it never loses part of a stream: what meets a cut link
// waits until the link heals or the connection is closed.
type faultyConn struct {
	net.Conn
	faults  *Faults
	address string

	held chan heldWrite
	// holding counts writes that the pump has not finished. No later one may overtake them.
	holding atomic.Int32

	closed <-chan struct{}
	shut   context.CancelFunc
	pumps  sync.WaitGroup
}

// Holding reports whether a write is waiting for the link.
func (c *faultyConn) Holding() bool { return c.holding.Load() > 0 }

type heldWrite struct {
	data []byte
	at   time.Time
}

// DialFunc opens a connection to an address.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// Dial opens a connection with dial, and subjects it to the faults of the link to address.
func (f *Faults) Dial(ctx context.Context, address string, dial DialFunc) (net.Conn, error) {
	c := &faultyConn{faults: f, address: address, held: make(chan heldWrite, maxHeldWrites)}
	if !c.awaitLink(ctx.Done(), time.Time{}) {
		return nil, ctx.Err()
	}
	var err error
	c.Conn, err = dial(ctx, address)
	if err != nil {
		return nil, err
	}
	open, shut := context.WithCancel(context.WithoutCancel(ctx))
	c.closed, c.shut = open.Done(), shut
	c.pumps.Go(c.pump)
	return c, nil
}

// awaitLink waits until the link would pass something that was sent at a given time. It reports
// false if done comes first.
func (c *faultyConn) awaitLink(done <-chan struct{}, sent time.Time) bool {
	for {
		link, changed := c.faults.Link(c.address)
		var due <-chan time.Time
		if !link.Cut {
			if link.Delay == 0 || time.Since(sent) >= link.Delay {
				return true
			}
			due = time.After(link.Delay - time.Since(sent))
		}
		select {
		case <-due:
		case <-changed:
		case <-done:
			return false
		}
	}
}

// Read holds back errors too, since news of the other end's death cannot cross a cut link either.
func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.awaitLink(c.closed, time.Time{}) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if link, _ := c.faults.Link(c.address); link == (Link{}) && !c.Holding() {
		return c.Conn.Write(p)
	}
	c.holding.Add(1)
	select {
	case c.held <- heldWrite{bytes.Clone(p), time.Now()}:
		return len(p), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *faultyConn) pump() {
	for {
		select {
		case w := <-c.held:
			if !c.awaitLink(c.closed, w.at) {
				return
			}
			_, _ = c.Conn.Write(w.data) // A broken connection shows in Read.
			c.holding.Add(-1)
		case <-c.closed:
			return
		}
	}
}

func (c *faultyConn) Close() error {
	c.shut()
	err := c.Conn.Close()
	c.pumps.Wait()
	return err
}
