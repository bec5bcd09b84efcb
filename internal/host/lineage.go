package host

import (
	"math"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// A node may be running from an older copy of its directory, which only its peers can tell. So the host
// stands still until the tracker admits it, and then deals only with the peers that the tracker trusts.

func newTracker(config Config, stored lineage.Stored) *lineage.Tracker {
	return lineage.New(lineage.Options{
		Node: config.Identity.Node, Name: config.Identity.Name, Boot: config.Identity.Boot,
		Token: lineage.Token(1 + config.Rand.Uint64N(math.MaxUint64)), ElectionTicks: config.Tuning.ElectionTicks,
	}, stored)
}

// screen shows a frame to the tracker, and reports whether it has anything that the host may act on.
func (h *Host) screen(from base.NodeID, frame wire.Frame) bool {
	more := len(frame.Messages) > 0
	for _, note := range frame.Notes {
		if note.GetInquiry().GetGoneBack() {
			h.env.Logger.Error("a peer was started from an older copy of its data directory, and has stopped: "+
				"its log says what to do", "peer", h.control.NodeName(from))
		}
		if !h.lineage.Receive(from, note) {
			more = true
		}
	}
	return more && h.lineage.Trusts(from)
}

// flushLineage carries out what the tracker wants, and reports whether the host may go on with its turn.
func (h *Host) flushLineage(out *Effects) bool {
	effects := h.lineage.Flush()
	for _, n := range effects.Notes {
		h.Meet(n.To)
		out.Sends = append(out.Sends, Send{n.To, wire.Control, wire.Frame{Notes: []*pb.Note{n.Note}}})
	}
	if effects.Write != nil {
		out.Jobs = append(out.Jobs, &job.Remember{Write: effects.Write})
	}
	out.GoneBack = effects.GoneBack
	h.noticeTrust()
	return h.lineage.Admitted()
}

// noticeTrust has a peer that has just become trusted hear of this node at once.
func (h *Host) noticeTrust() {
	for _, p := range h.peers.inOrder {
		trusted := h.lineage.Trusts(p.id)
		h.peers.due = h.peers.due || trusted && !p.trusted
		p.trusted = trusted
	}
}

func (h *Host) notAdmitted() *refusal.Error {
	return refusal.New(refusal.Unavailable,
		"node %s has yet to confirm with its peers that its data is current", h.env.Name)
}
