package host

import (
	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
)

// There is one failure detector for all groups: each node's Condition, which follows from its beats
// and its connections. Every replica is told of a change, so none has to watch for itself.

func (h *Host) condition(node base.NodeID) group.Condition {
	if node == h.env.Node {
		return h.self
	}
	if p := h.peers.byID[node]; p != nil {
		return p.Condition
	}
	return group.Condition{}
}

// setCondition changes *of, which is node's.
func (h *Host) setCondition(node base.NodeID, of *group.Condition, to group.Condition) {
	if *of != to {
		if p := h.peers.byID[node]; p != nil {
			h.logAbsence(p, to)
		}
		*of = to
		h.each(func(s *slot) { s.NodeChanged(node, group.NewCondition) })
	}
}

// Disconnected says that frames for node may have been lost.
func (h *Host) Disconnected(node base.NodeID) {
	if p := h.peers.byID[node]; p != nil && !p.lost {
		p.lost = true
		h.each(func(s *slot) { s.Unreachable(node) })
		h.resendTo(node)
	}
}

// Refused says that node's process is dead, since nothing listens where it did.
func (h *Host) Refused(node base.NodeID) {
	h.lineage.Absent(node)
	if p := h.peers.byID[node]; p != nil && !p.dead {
		p.dead = true
		h.setCondition(node, &p.Condition, group.Condition{})
		h.each(func(s *slot) { s.Died(node) })
		h.routeAround(node)
	}
}

// SetDiskFull says whether the disk is too full to take more of users' data.
func (h *Host) SetDiskFull(full bool) {
	h.setCondition(h.env.Node, &h.self, h.self.WithDisk(full, h.diskFree))
}

// SetDiskFree says how many bytes are free on the disk.
func (h *Host) SetDiskFree(bytes uint64) {
	h.diskFree = bytes
	h.SetDiskFull(h.self.DiskFull)
}

// Leave hands every leadership over, and takes on no more.
func (h *Host) Leave() {
	self := h.self
	self.Leaving = true
	h.setCondition(h.env.Node, &h.self, self)
}

// Leading counts the leaderships that could still be handed over.
func (h *Host) Leading() int {
	count := 0
	for s := range h.replicas.inOrder.Ascend {
		if s.CanHandOver() {
			count++
		}
	}
	return count
}

// logAbsence tells the operator when a peer that was live stops being so, and when it is back. It
// is called before the peer's condition changes.
func (h *Host) logAbsence(p *peer, to group.Condition) {
	if p.Live == to.Live || h.control.Retired(p.id) {
		return
	}
	logger := h.env.Logger.With("peer", h.control.NodeName(p.id))
	switch {
	case to.Live && p.missed:
		logger.Info("a peer is back")
	case to.Live:
	case p.Leaving:
		logger.Info("a peer has shut down")
	case p.dead:
		logger.Warn("a peer's process is gone: start it again")
	default:
		logger.Warn("a peer has gone silent: check its host, its disk and the network")
	}
	p.missed = !to.Live
}
