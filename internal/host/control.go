package host

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// control is this node's part of the controller, and what it was last told of its replica.
type control struct {
	*shardctl.Controller
	applied     base.Index
	leadingTerm base.Term
	// inbox is the notes to self and the receipts for the controller. They wait for the next Flush,
	// so that neither the controller nor a replica is entered while it is already running.
	inbox []func()
}

func (c *control) later(f func()) { c.inbox = append(c.inbox, f) }

func (h *Host) flushController() {
	inbox := h.control.inbox
	h.control.inbox = nil
	for _, deliver := range inbox {
		deliver()
	}
	h.reportHangs()
	h.control.Flush(h.env.Now)
	h.followBars()
}

// watchController tells the controller how its replica on this node stands.
func (h *Host) watchController() {
	var applied base.Index
	var term base.Term
	if s := h.replicas.byGroup[base.ControllerGroup]; s != nil && !s.Removing() {
		status := s.Status()
		applied = status.Applied
		if status.Established {
			term = status.Term
		}
	}
	if c := &h.control; applied != c.applied || term != c.leadingTerm {
		c.applied, c.leadingTerm = applied, term
		c.later(func() { c.SetReplica(applied, term) })
	}
}

// controllerHost is the host as the controller sees it.
type controllerHost struct{ h *Host }

func (c controllerHost) Send(to base.NodeID, note *pb.Note) { c.h.note(to, note) }
func (c controllerHost) Live(node base.NodeID) bool         { return c.h.condition(node).Live }
func (c controllerHost) Leaving(node base.NodeID) bool      { return c.h.condition(node).Leaving }

func (c controllerHost) Submit(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt)) {
	c.h.Submit(wire.Vetted{Parcel: parcel}, func(receipt *sharddpb.Receipt) { c.h.control.later(func() { reply(receipt) }) })
}

func (c controllerHost) Changed(d base.Descriptor, gone bool) {
	if gone && c.h.control.MustClose(d.Group) {
		c.h.closeShard(d.Group)
	}
	switch s := c.h.replicas.byGroup[d.Group]; {
	case s == nil:
	case gone:
		c.h.collectEnded(s)
	default:
		c.h.collectIfLeft(s, d)
	}
}
