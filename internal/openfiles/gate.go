package openfiles

import (
	"sync"
	"time"
)

// Role says whom a call serves.
type Role uint8

const (
	// Operator is for calls that find, inspect and manage a cluster. They are always let in.
	Operator Role = iota
	// Client is for calls that read or write data.
	Client
	// Peer is for other nodes' calls.
	Peer
	roles
)

const (
	// A guest is not closed for silentGrace after it was accepted, or for guestGrace if it has sent
	// something. That is its time to make a first call, however fast others connect.
	silentGrace = 50 * time.Millisecond
	guestGrace  = 250 * time.Millisecond
	// busyRank puts guests with an operator's call under way behind all the idle ones.
	busyRank = 24 * time.Hour
)

// gate counts the connections that have been accepted, on all ports.
type gate struct {
	// limit is asked each time, since an operator can change it while the process runs.
	limit func() int

	// mu guards these, and the fields of each Conn.
	mu             sync.Mutex
	guests         map[*Conn]struct{}
	clients, peers int
	// afforded is how many connections the nodes of the process have memory for, or zero if none has said.
	afforded int
}

func newGate(limit func() int) *gate { return &gate{limit: limit, guests: map[*Conn]struct{}{}} }

// processGate is shared by all the nodes of a process, as the limit is.
var processGate = newGate(processLimit)

// Afford says that a node has memory for that many connections, until withdraw is called. The process then accepts
// no more than all its nodes have memory for.
func Afford(connections int) (withdraw func()) {
	processGate.afford(connections)
	return func() { processGate.afford(-connections) }
}

func (g *gate) afford(change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.afforded += change
}

// budget needs g.mu.
func (g *gate) budget() budget { return budgetOf(g.limit()).within(g.afforded) }

// taken is the files that peers and clients cost. This node dials a peer as often as it is dialled.
func (g *gate) taken() int { return g.clients + 2*g.peers }

// hasSeat reports whether another connection may serve a client. Peers leave clients a few seats,
// even in a cluster that is too large for the limit.
func (g *gate) hasSeat() bool {
	b := g.budget()
	return g.taken() < b.connections-b.reserved || g.clients < b.reserved/2
}

// admit makes c a guest if there is room. If not, it returns the guest that must be closed first,
// or nil if that one is still in its grace.
func (g *gate) admit(c *Conn) (admitted bool, victim *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b, now := g.budget(), time.Now()
	if len(g.guests) < max(b.reserved, b.connections-g.taken()) {
		c.accepted, c.active = now, now
		g.count(c, +1)
		return true, nil
	}
	var soonest time.Time
	for guest := range g.guests {
		if at := guest.dispensableAt(); victim == nil || at.Before(soonest) {
			victim, soonest = guest, at
		}
	}
	if now.Before(soonest) && now.Sub(victim.accepted) < guestGrace {
		return false, nil
	}
	g.remove(victim)
	return false, victim
}

// count adds c to the connections of its kind, or takes it from them.
func (g *gate) count(c *Conn, change int) {
	switch {
	case c.removed:
	case c.calls[Peer] > 0:
		g.peers += change
	case c.calls[Client] > 0:
		g.clients += change
	case change > 0:
		g.guests[c] = struct{}{}
	default:
		delete(g.guests, c)
	}
}

func (g *gate) remove(c *Conn) {
	g.count(c, -1)
	c.removed = true
}
