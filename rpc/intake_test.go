package rpc

import (
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// endless is a client that always has more to send.
type endless struct{ net.Conn }

func (endless) Read(p []byte) (int, error) { return len(p), nil }
func (endless) Close() error               { return nil }

func TestManyLargeMessagesAtOnceStayWithinTheIntake(t *testing.T) {
	const clients, chunk, message, limit = 100, 4 << 10, 1 << 20, 2 << 20
	in := newIntake(limit)
	var halfway, done sync.WaitGroup
	var over atomic.Int64
	halfway.Add(clients)
	for range clients {
		c := &meteredConn{Conn: endless{}, intake: in, exempted: make(chan struct{})}
		done.Go(func() {
			buffer := make([]byte, chunk)
			for read := 0; read < message; read += chunk {
				if read == freeIntakeBytes {
					halfway.Done()
					halfway.Wait() // Now all are in the middle of a message.
				}
				if _, err := io.ReadFull(c, buffer); err != nil {
					t.Error(err)
				}
				if held := in.bytes.Load(); held > limit+intakeTurns*message+clients*(freeIntakeBytes+chunk) {
					over.Store(held)
				}
				runtime.Gosched()
			}
			c.admitted(message)
		})
	}
	done.Wait()
	if over.Load() != 0 || in.bytes.Load() != 0 || len(in.turns) != 0 {
		t.Errorf("the intake rose to %d, and ends with %d bytes and %d turns taken", over.Load(), in.bytes.Load(), len(in.turns))
	}
}

func TestPeersAndSmallCallsPassAFullIntake(t *testing.T) {
	in := newIntake(0)
	in.bytes.Add(1)
	for range intakeTurns {
		in.turns <- struct{}{}
	}
	peer := &meteredConn{Conn: endless{}, intake: in, exempted: make(chan struct{})}
	small := &meteredConn{Conn: endless{}, intake: in, exempted: make(chan struct{})}
	peer.exempt()
	for range 100 {
		_, _ = peer.Read(make([]byte, 1<<20))
		_, _ = small.Read(make([]byte, 1000))
		small.admitted(950)
	}
	if held := in.bytes.Load(); held != 1 {
		t.Errorf("%d bytes are counted", held)
	}
}
