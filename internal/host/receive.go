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
	if from == h.env.Node {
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
			if s := h.replica(m.Group, m.To); s != nil {
				s.Step(m.Message)
			}
		}
	}
}

func (h *Host) receiveBeat(p *peer, beat *pb.Beat) {
	if p.boot != 0 && beat.GetBoot() > p.boot {
		h.each(func(s *slot) { s.NodeChanged(p.id, true) })
	}
	p.boot = max(p.boot, beat.GetBoot())
	// A node that has just appeared should not have to wait a tick to hear of this one.
	h.peers.due = h.peers.due || !p.Live
	h.setCondition(p.id, &p.Condition, group.Condition{Live: true, Leaving: beat.GetLeaving(), DiskFull: beat.GetDiskFull(), ClockOff: beat.GetClockOff()})
	h.hearClock(p, base.Time(beat.GetWall()))
}

// introduces reports whether a message of this kind can be the first that a replica ever gets.
func introduces(kind raft.MessageKind) bool {
	return kind == raft.MsgAppend || kind == raft.MsgHeartbeat || kind == raft.MsgPreVote || kind == raft.MsgVote
}

func (h *Host) receiveNote(from base.NodeID, note *pb.Note) {
	switch body := note.GetBody().(type) {
	case *pb.Note_Order:
		if create := body.Order.GetCreate(); create != nil {
			h.create(wire.DescriptorOf(create.GetShard()), base.Time(create.GetTime()), create.GetClosed(), base.Version(create.GetVersion()))
		} else if s := h.replicas.byGroup[base.GroupID(body.Order.GetShard())]; s != nil {
			h.touch(s).Obey(body.Order)
		}
	case *pb.Note_MergeAsk:
		if s := h.replicas.byGroup[base.GroupID(body.MergeAsk.GetMerge().GetRight().GetShard())]; s != nil {
			h.touch(s).MergeAsked(from, body.MergeAsk)
		}
	case *pb.Note_MergeDone:
		if s := h.replicas.byGroup[base.GroupID(body.MergeDone.GetMerge().GetLeft().GetShard())]; s != nil {
			h.touch(s).MergeAnswered(from, body.MergeDone)
		}
	case *pb.Note_DigestAsk:
		h.digestAsked(from, body.DigestAsk)
	case *pb.Note_DigestAnswer:
		h.digestAnswered(from, body.DigestAnswer)
	case *pb.Note_ReportsSeen:
		h.reportsSeen(body.ReportsSeen)
	default:
		h.control.Receive(from, note)
	}
}
