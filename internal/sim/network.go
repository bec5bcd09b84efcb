package sim

import (
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// network is the links between places: the nodes', then the clients'.
type network struct {
	links [][]link
	// These are the chances for each frame between peers.
	loss, duplication, reordering float64
	// tap, if set, sees each frame as it arrives, and may take things out of it.
	tap func(from, to base.NodeID, frame *wire.Frame)
}

// link is one direction between two places.
type link struct {
	// cuts counts the faults that cut it.
	cuts  int
	delay time.Duration
	// clear is when the last frame sent on each lane arrives.
	clear [wire.Lanes]time.Duration
}

func newNetwork(places int) network {
	links := make([][]link, places)
	for i := range links {
		links[i] = make([]link, places)
	}
	return network{links: links}
}

func (w *world) cut(from, to int) bool { return w.network.links[from][to].cuts > 0 }

// transit returns how long something takes on a link.
func (w *world) transit(from, to int) time.Duration {
	return w.about(w.latency) + w.network.links[from][to].delay
}

// inOrder is transit for what may not overtake anything sent before it on its lane.
func (w *world) inOrder(from, to int, lane wire.Lane) time.Duration {
	l := &w.network.links[from][to]
	l.clear[lane] = max(l.clear[lane], w.now+w.transit(from, to))
	return l.clear[lane] - w.now
}

// send carries a frame in its packed form, so that nodes share no memory.
func (n *node) send(send host.Send) {
	n.checkVoice(send.Frame)
	packed := &pb.Frame{Notes: send.Frame.Notes}
	for i := range send.Frame.Messages {
		n.oracle.sent(&send.Frame.Messages[i])
		packed.Messages = wire.AppendEnvelope(packed.Messages, &send.Frame.Messages[i])
	}
	data, err := packed.MarshalVT()
	n.must(err)
	n.mix(data)
	to := n.placeOf(send.To)
	lost := n.cut(n.place, to) || n.chance(n.network.loss)
	n.sayFrame(send, lost)
	if lost {
		if l := n.life; n.chance(0.05) {
			n.after(n.about(n.latency), func() { n.do(l, func() { l.host.Disconnected(send.To) }) })
		}
		return
	}
	from := n.id
	deliver := func() { n.deliver(from, send.To, data) }
	if n.chance(n.network.reordering) {
		n.reach(frameReordered)
		n.after(n.about(n.electionTimeout()/2), deliver)
	} else {
		n.after(n.inOrder(n.place, to, send.Lane), deliver)
	}
	if n.chance(n.network.duplication) {
		n.reach(frameDuplicated)
		n.after(n.about(n.electionTimeout()), deliver)
	}
}

func (n *node) deliver(from, to base.NodeID, data []byte) {
	receiver := n.byID(to)
	if receiver == nil || receiver.life == nil {
		n.bounce(to)
		return
	}
	var packed pb.Frame
	n.must(packed.UnmarshalVT(data))
	messages, err := wire.DecodeEnvelopes(packed.GetMessages(), from, to)
	n.must(err)
	l, frame := receiver.life, wire.Frame{Messages: messages, Notes: packed.GetNotes()}
	if tap := n.network.tap; tap != nil {
		tap(from, to, &frame)
	}
	receiver.do(l, func() { l.host.Receive(from, frame) })
}

// bounce tells n that nothing listens for a node, if that is so and it can find out. The news may be
// out of date when it arrives.
func (n *node) bounce(id base.NodeID) {
	there, l := n.nodes[n.placeOf(id)], n.life
	gone := there.life == nil && there.refusing || there.life != nil && there.id != id
	if gone && l != nil && !n.cut(n.place, there.place) && !n.cut(there.place, n.place) {
		n.after(n.transit(there.place, n.place), func() {
			n.do(l, func() {
				l.host.Disconnected(id)
				l.host.Refused(id)
			})
		})
	}
}

func (n *node) sayFrame(send host.Send, lost bool) {
	if n.words == nil {
		return
	}
	arrow := "->"
	if lost {
		arrow = "-x"
	}
	for _, m := range send.Frame.Messages {
		n.say("  %s %s node %d: shard %d r%d to r%d %s term=%d log=%v entries=%d commit=%d refused=%v",
			n.name, arrow, send.To, m.Group, m.From.Replica, m.To.Replica, m.Kind, m.Term, m.Log, len(m.Entries), m.Commit, m.Refused)
	}
	for _, note := range send.Frame.Notes {
		if note.GetOrder() != nil || note.GetReports() != nil {
			n.say("  %s %s node %d: %v", n.name, arrow, send.To, note)
		}
	}
}
