package host

import "github.com/shardd/shardd/group"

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
