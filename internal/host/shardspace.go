package host

import "github.com/shardd/shardd/internal/base"

// SpaceOf returns the space that a shard is or was part of, if this node has heard of the shard. A shard never changes
// its space.
func (h *Host) SpaceOf(id base.GroupID) (base.Space, bool) {
	if s := h.replicas.byGroup[id]; s != nil {
		if d, hasState := s.Descriptor(); hasState {
			return d.Space, true
		}
	}
	d, _, known := h.control.Shard(id)
	return d.Space, known
}
