package openfiles

import (
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// roomPoll is how often a new connection looks for room, while the guests are in their grace.
	roomPoll = 5 * time.Millisecond
	// warnInterval keeps a shortage, which lasts until someone mends it, from filling the log.
	warnInterval = time.Minute
)

// Guard returns a listener whose connections are each a *Conn, and count towards the process's
// limit. It tells logger when callers are turned away.
func Guard(port net.Listener, logger *slog.Logger) net.Listener {
	return processGate.guard(port, logger)
}

type listener struct {
	net.Listener
	gate     *gate
	logger   *slog.Logger
	warnings rate.Sometimes
	// turnedAway counts the calls that were refused and the guests that were closed.
	turnedAway atomic.Uint64
}

func (g *gate) guard(port net.Listener, logger *slog.Logger) *listener {
	return &listener{Listener: port, gate: g, logger: logger, warnings: rate.Sometimes{Interval: warnInterval}}
}

// Accept may wait for a guest's grace to end. Later connections wait in the kernel meanwhile, where
// they cost no file.
func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: socket, listener: l}
	for {
		switch admitted, victim := l.gate.admit(c); {
		case admitted:
			return c, nil
		case victim == nil:
			time.Sleep(roomPoll)
		default:
			_ = victim.Conn.Close() // Its server finds out, and may have closed it already.
			victim.listener.warn()
		}
	}
}

func (l *listener) warn() {
	total := l.turnedAway.Add(1)
	l.warnings.Do(func() {
		l.gate.mu.Lock()
		b := l.gate.budget()
		l.gate.mu.Unlock()
		l.logger.Warn("too many connections: clients are turned away and idle connections closed; raise the limit of open files, or --memory",
			"address", l.Addr().String(), "open_files_limit", b.limit, "connections_limit", b.connections, "turned_away", total)
	})
}
