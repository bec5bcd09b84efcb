package host

import (
	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

// Receive takes a frame from a node of this cluster, and keeps its bytes.
func (h *Host) Receive(from base.NodeID, frame wire.Frame) {
	if from == h.env.Node || !h.screen(from, frame) {
		return
	}
	p := h.peer(from)
	p.heard, p.lost, p.dead = h.env.Ticks, false, false
	for _, note := range frame.Notes {
		if beat := note.GetBeat(); beat != nil {
			h.receiveBeat(p, beat)
		}
		h.receiveNote(from, note)
	}
	for i := range frame.Messages {
		if m := &frame.Messages[i]; m.From.Node == from && (h.replicas.byGroup[m.Group] != nil || introduces(m.Kind)) {
			if s := h.findOrMake(m.Group, m.To); s != nil {
				s.Step(m.Message)
			}
		}
	}
}

func (h *Host) receiveBeat(p *peer, beat *pb.Beat) {
	if p.boot != 0 && beat.GetBoot() > p.boot {
		h.each(func(s *slot) { s.NodeChanged(p.id, group.Restarted) })
		h.resendTo(p.id)
	}
	p.boot = max(p.boot, beat.GetBoot())
	// A node that has just appeared should not have to wait a tick to hear of this one.
	h.peers.due = h.peers.due || !p.Live
	// The peer's reserve may have been lower between two beats, so it is taken to be rising from the worst.
	said := group.Condition{Live: true, Leaving: beat.GetLeaving(), ClockOff: beat.GetClockOff(), Reserve: group.ReserveSpent}
	h.setCondition(p.id, &p.Condition, said.WithDisk(beat.GetDiskFull(), beat.GetDiskFree()))
	h.hearClock(p, beat)
}

// introduces reports whether a message of this kind can be the first that a replica ever gets.
func introduces(kind raft.MessageKind) bool {
	return kind == raft.MsgAppend || kind == raft.MsgHeartbeat || kind == raft.MsgPreVote || kind == raft.MsgVote
}

func (h *Host) receiveNote(from base.NodeID, note *pb.Note) {
	// A note for a replica that is not here is dropped, as any may be.
	deliver := func(shard uint64, to func(*slot)) {
		if s := h.replicas.byGroup[base.GroupID(shard)]; s != nil {
			to(h.touch(s))
		}
	}
	switch body := note.GetBody().(type) {
	case *pb.Note_Order:
		if create := body.Order.GetCreate(); create != nil {
			h.create(firstMeta(create))
		} else {
			deliver(body.Order.GetShard(), func(s *slot) { s.Obey(body.Order) })
		}
	case *pb.Note_MergeAsk:
		deliver(body.MergeAsk.GetMerge().GetRight().GetShard(), func(s *slot) { s.MergeAsked(from, body.MergeAsk) })
	case *pb.Note_MergeDone:
		deliver(body.MergeDone.GetMerge().GetLeft().GetShard(), func(s *slot) { s.MergeAnswered(from, body.MergeDone) })
	case *pb.Note_DigestAsk:
		deliver(body.DigestAsk.GetShard(), func(s *slot) { s.DigestAsked(from, body.DigestAsk) })
	case *pb.Note_DigestAnswer:
		deliver(body.DigestAnswer.GetAsk().GetShard(), func(s *slot) { s.DigestAnswered(from, body.DigestAnswer) })
	case *pb.Note_Parcel:
		h.serveParcel(from, body.Parcel)
	case *pb.Note_Receipt:
		h.routing().Receipt(body.Receipt)
	case *pb.Note_CutAsk:
		h.cutAsked(from, body.CutAsk)
	case *pb.Note_CutAnswer:
		h.cutAnswered(body.CutAnswer)
	case *pb.Note_ReportsSeen:
		h.reportsSeen(body.ReportsSeen)
	default:
		h.control.Receive(from, note)
	}
}
