package lineage

import "slices"

// Write is a change to what a node's directory holds of lineages.
type Write struct {
	// Own is nil if the record has not changed. Peers counts only if PeersChanged is set.
	Own          *Record
	Peers        []Moment
	PeersChanged bool
}

// writer follows what the disk holds. At most one write is out.
type writer struct {
	out *Write
	// next is the first tick at which a write that can wait may go out.
	next       int
	ownChanged bool

	// These are durable: the peers' moments, this start, and a finding.
	peers    []Moment
	begun    bool
	goneBack *Finding
}

// holds reports whether a peer's start is on the disk.
func (w *writer) holds(token Token) bool {
	return slices.ContainsFunc(w.peers, func(m Moment) bool { return m.Token == token })
}

func (t *Tracker) nextWrite() *Write {
	w := &t.disk
	due := w.ownChanged || t.peers.newStart || t.ticks >= w.next
	if w.out != nil || !due {
		return nil
	}
	w.out = t.Unwritten()
	if w.out != nil {
		w.next = t.ticks + storeTicks
	}
	return w.out
}

// Unwritten takes all that no write has been asked for, or returns nil. A node that stops calls it last.
func (t *Tracker) Unwritten() *Write {
	if !t.disk.ownChanged && !t.peers.changed {
		return nil
	}
	write := &Write{PeersChanged: t.peers.changed}
	if t.disk.ownChanged {
		write.Own = new(t.own)
	}
	if t.peers.changed {
		write.Peers = t.peers.all()
	}
	t.disk.ownChanged, t.peers.changed, t.peers.newStart = false, false, false
	return write
}

// Written says that the write that was out is durable.
func (t *Tracker) Written() {
	w := &t.disk
	if own := w.out.Own; own != nil {
		w.begun, w.goneBack = own.Running(), own.GoneBack
	}
	if w.out.PeersChanged {
		w.peers = w.out.Peers
	}
	w.out = nil
	for _, l := range t.links {
		if l.awaited != 0 && w.holds(l.awaited) {
			t.testify(l.peer, l.awaited)
			l.awaited = 0
		}
	}
}
