package host

import (
	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// findOrMake returns this node's replica of a group that goes by the name self, and makes an empty one if
// there is none. It returns nil if that replica has been removed, or while the node still holds an earlier
// replica of the group.
func (h *Host) findOrMake(id base.GroupID, self base.Member) *slot {
	if s := h.replicas.byGroup[id]; s != nil {
		if s.Self() != self || s.Removing() {
			return nil
		}
		return h.touch(s)
	}
	if self.Node != h.env.Node || self.Replica == 0 || self.Replica < h.replicas.tombstones[id] {
		return nil
	}
	if recorded, gone, ok := h.control.Shard(id); ok && (gone || recorded.Config.Removed(self)) {
		return nil
	}
	return h.add(group.Empty(&h.env, id, self.Replica))
}

// firstMeta returns the state that an order asks a new shard to start with.
func firstMeta(order *pb.Create) apply.Meta {
	first := apply.FirstMeta(wire.DescriptorOf(order.GetShard()), base.Time(order.GetTime()))
	first.Loading.Closed, first.Version = order.GetClosed(), base.Version(order.GetVersion())
	first.Format = base.ClusterVersionOf(order.GetFormat())
	first.Blank = first.RunsOnce()
	first.Keep(order.GetKeeping())
	return first
}

// create makes this node's replica of a new shard, unless the order is out of date.
func (h *Host) create(first apply.Meta) {
	d := first.Descriptor
	self, member := d.Config.On(h.env.Node)
	if !member || !d.Config.Settled() || len(h.replicas.overlapping(d)) > 0 || h.snapshots.overlapping(d) {
		return
	}
	if s := h.findOrMake(d.Group, self); s != nil && s.claim.Group == 0 {
		s.Create(first)
		// A configuration index of zero makes the replica's own descriptor the newer one.
		d.Config = base.Config{}
		h.claim(s, d)
	}
}

// collectIfLeft removes a replica if d, which is committed, proves that it has left its group.
func (h *Host) collectIfLeft(s *slot, d base.Descriptor) {
	switch {
	case !d.Config.Removed(s.Self()):
	case h.control.KeepsFormerReplica(d):
		h.touch(s).spared = true
	default:
		h.touch(s).Remove(group.LeftGroup)
	}
}

// collectEnded removes a replica whose group has ended, unless its left neighbour here has yet to
// absorb it.
func (h *Host) collectEnded(s *slot) {
	h.touch(s)
	if left := h.replicas.byGroup[s.FrozenFor()]; left != nil && left.Needs(s.Replica) {
		s.spared = true
	} else {
		s.Remove(group.GroupEnded)
	}
}

// collectRecorded removes a replica if this node's copy of the layout proves that it must go.
func (h *Host) collectRecorded(s *slot) {
	switch recorded, gone, ok := h.control.Shard(s.Group()); {
	case gone:
		h.collectEnded(s)
	case ok:
		h.collectIfLeft(s, recorded)
	}
}

// forget ends a removal whose tombstone is durable.
func (h *Host) forget(id base.GroupID) {
	s := h.replicas.byGroup[id]
	h.replicas.tombstones[id] = max(h.replicas.tombstones[id], s.DeleteLog())
	delete(h.replicas.byGroup, s.Group())
	h.replicas.inOrder.Delete(s)
	h.alarms.slots.Delete(s)
	if s.claim.Group != 0 {
		h.replicas.bySpan.Delete(s)
	}
}
