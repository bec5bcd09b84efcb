package host

import (
	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// replica returns this node's replica self of a group, made empty if need be. It returns nil if that
// replica has been removed, or while the node still holds an earlier one.
func (h *Host) replica(id base.GroupID, self base.Member) *slot {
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

// create makes this node's replica of a new shard, unless the order is out of date.
func (h *Host) create(d base.Descriptor, now base.Time, closed bool, version base.Version) {
	self, member := d.Config.On(h.env.Node)
	if !member || !d.Config.Settled() || len(h.replicas.overlapping(d)) > 0 || h.snapshots.overlapping(d) {
		return
	}
	if s := h.replica(d.Group, self); s != nil && s.claim.Group == 0 {
		s.Create(d, now, closed, version)
		// A configuration index of zero makes the replica's own descriptor the newer one.
		d.Config = base.Config{}
		h.claim(s, d)
	}
}

// collect removes a replica if d, which is committed, or the end of its group proves that it must go.
func (h *Host) collect(s *slot, d base.Descriptor, gone bool) {
	if left := h.replicas.byGroup[s.FrozenFor()]; gone && left != nil && left.Needs(s.Replica) {
		s.spared = true
		h.touch(s)
		return
	}
	if gone || d.Config.Removed(s.Self()) {
		h.touch(s).Remove(gone)
	}
}

func (h *Host) collectRecorded(s *slot) {
	if recorded, gone, ok := h.control.Shard(s.Group()); ok {
		h.collect(s, recorded, gone)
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

// neighbourhood is the host as its replicas see it.
type neighbourhood struct{ *Host }

func (n neighbourhood) Condition(node base.NodeID) group.Condition { return n.condition(node) }
func (n neighbourhood) Routes(id base.GroupID) []*sharddpb.Route   { return n.routes(id) }

func (n neighbourhood) Overlapping(d base.Descriptor) []*group.Replica {
	return n.replicas.overlapping(d)
}

func (n neighbourhood) ControllerNode() base.NodeID {
	leader, _ := n.control.Leader()
	return leader
}

func (n neighbourhood) MakeRoom(right base.Descriptor, self base.Member) *group.Replica {
	if !right.Config.Has(self) {
		return nil
	}
	if s := n.replica(right.Group, self); s != nil {
		return s.Replica
	}
	return nil
}
