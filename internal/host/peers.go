package host

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// forgetTimeouts is how many election timeouts a silent node still gets heartbeats, if it was removed
// or the layout never had it.
const forgetTimeouts = 60

// resumeTimeouts is how many election timeouts pass between the rounds in which replicas that gave up
// campaigning try again. A round wakes their groups for a few timeouts.
const resumeTimeouts = 300

// peer is another node. Its condition is the one failure detector that all groups share.
type peer struct {
	id base.NodeID
	group.Condition
	// heard is the tick of its last frame, or of meeting it.
	heard int
	// lost is set from a broken connection, and dead from a refused one, until it is heard again.
	lost, dead bool
	// missed is set while the log's last word on it is that it is gone.
	missed bool
	// trusted is set while it may be sent frames. See lineage.go.
	trusted bool
	// boot counts the starts of its process.
	boot  uint64
	clock peerClock
	out   [wire.Lanes]wire.Frame
	// sent is how many messages the last frame of each lane had. The next gets room for as many at once.
	sent [wire.Lanes]int
}

type peers struct {
	byID    map[base.NodeID]*peer
	inOrder []*peer
	// owed have something in their frames.
	owed []*peer
	// beat is the last heartbeat sent. One that would differ is sent at once, and any when due.
	beat *pb.Beat
	due  bool
}

// Meet says that a node of this cluster exists, so that it gets heartbeats.
func (h *Host) Meet(node base.NodeID) {
	if node != h.env.Node {
		h.peer(node)
	}
}

func (h *Host) peer(node base.NodeID) *peer {
	ps := &h.peers
	p := ps.byID[node]
	if p == nil {
		p = &peer{id: node, heard: h.env.Ticks}
		i, _ := slices.BinarySearchFunc(ps.inOrder, node, func(p *peer, id base.NodeID) int { return cmp.Compare(p.id, id) })
		ps.byID[node], ps.inOrder, ps.due = p, slices.Insert(ps.inOrder, i, p), true
		h.lineage.Meet(node)
	}
	return p
}

// tickPeers returns the peers that have just been found silent.
func (h *Host) tickPeers() (silenced []base.NodeID) {
	ps := &h.peers
	ps.due = true
	if h.env.Ticks%(resumeTimeouts*h.tuning.ElectionTicks) == 0 {
		h.each(func(s *slot) { s.ResumeCampaign() })
	}
	nodes := h.control.Nodes()
	listed := func(node base.NodeID) bool {
		_, found := slices.BinarySearchFunc(nodes, uint64(node), func(n *sharddpb.Node, id uint64) int { return cmp.Compare(n.GetId(), id) })
		return found
	}
	for _, n := range nodes {
		h.Meet(base.NodeID(n.GetId()))
	}
	ps.inOrder = slices.DeleteFunc(ps.inOrder, func(p *peer) bool {
		silence := h.env.Ticks - p.heard
		if silence > h.tuning.ElectionTicks && p.Live {
			h.setCondition(p.id, &p.Condition, group.Condition{})
			silenced = append(silenced, p.id)
		}
		// A displaced node still votes and may return, so what is remembered of its starts must stay.
		belongs := listed(p.id) || h.control.Displaced(p.id)
		if silence <= forgetTimeouts*h.tuning.ElectionTicks || belongs || !listed(h.env.Node) {
			return false
		}
		delete(ps.byID, p.id)
		h.lineage.Forget(p.id)
		return true
	})
	return silenced
}

// frame returns the frame that is being filled for node.
func (h *Host) frame(node base.NodeID, lane wire.Lane) *wire.Frame {
	p := h.peer(node)
	if !slices.ContainsFunc(p.out[:], filled) {
		h.peers.owed = append(h.peers.owed, p)
	}
	if !filled(p.out[lane]) {
		p.out[lane].Messages = make([]wire.Envelope, 0, min(p.sent[lane], len(h.env.Out.Messages)))
	}
	return &p.out[lane]
}

func filled(f wire.Frame) bool { return len(f.Messages)+len(f.Notes) > 0 }

// note sends a note, to this node too.
func (h *Host) note(to base.NodeID, note *pb.Note) {
	if to == h.env.Node {
		h.control.later(func() { h.receiveNote(to, note) })
		return
	}
	lane := wire.Bulk
	if note.GetBeat() != nil {
		lane = wire.Control
	}
	frame := h.frame(to, lane)
	frame.Notes = append(frame.Notes, note)
}

func (h *Host) flushNotes() {
	for _, n := range h.env.Out.Notes {
		h.note(n.To, n.Note)
	}
	h.env.Out.Notes = nil
}

func (h *Host) flushPeers(out *Effects) {
	h.beat()
	box := &h.env.Out
	for _, m := range box.Messages {
		lane := wire.Control
		if m.Kind == raft.MsgAppend || m.Kind == raft.MsgAppendReply {
			lane = wire.Bulk
		}
		frame := h.frame(m.To.Node, lane)
		frame.Messages = append(frame.Messages, m)
	}
	clear(box.Messages)
	box.Messages = box.Messages[:0]
	for _, p := range h.peers.owed {
		for lane, frame := range p.out {
			if filled(frame) && p.trusted && !h.writers.stalled {
				out.Sends = append(out.Sends, Send{p.id, wire.Lane(lane), frame})
				p.sent[lane] = len(frame.Messages)
			}
		}
		clear(p.out[:])
	}
	h.peers.owed = h.peers.owed[:0]
}

func (h *Host) beat() {
	ps, version, term := &h.peers, h.control.Version(), uint64(h.control.leadingTerm)
	closed := h.closedVersion()
	if last := ps.beat; !ps.due && last.GetClosedVersion() == closed && last.GetLayoutVersion() == version && last.GetControllerTerm() == term &&
		last.GetLeaving() == h.self.Leaving && last.GetDiskFull() == h.self.DiskFull && last.GetClockOff() == h.self.ClockOff {
		return
	}
	ps.due = false
	ps.beat = &pb.Beat{LayoutVersion: version, ControllerTerm: term, Boot: h.boot, Leaving: h.self.Leaving, DiskFull: h.self.DiskFull, DiskFree: h.diskFree}
	ps.beat.Wall, ps.beat.ClockOff = int64(h.clocks.now.Wall), h.self.ClockOff
	ps.beat.ClockBacked = h.clocks.backed != 0 && !h.self.ClockOff
	ps.beat.ClosedVersion = new(closed)
	ps.beat.Moment = h.lineage.Now()
	note := &pb.Note{Body: &pb.Note_Beat{Beat: ps.beat}}
	for _, p := range ps.inOrder {
		h.note(p.id, note)
	}
	h.control.Receive(h.env.Node, note)
}
