package host

import (
	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
)

// closing is this node's work on the shards of dropped spaces. The controller gives a dropped space's name
// away on the word of its nodes, and a node that restarts has no copy of the layout. So that word is given
// only for tombstones that are on disk.
type closing struct {
	// pending holds the shards whose final tombstone is not known to be stored, oldest first.
	pending []base.GroupID
	// version is that of the latest copy of the layout that left nothing pending.
	version uint64
}

// closeShard sees to it that this node never takes part in a shard again. A node that has no replica
// stores a tombstone too: a split, a move or a create that was under way could still give it one.
func (h *Host) closeShard(id base.GroupID) {
	if !h.barred(id) {
		h.closing.pending = append(h.closing.pending, id)
		h.bar(id)
	}
}

// bar starts to store a final tombstone for a shard that has no replica here. One that has gets its
// tombstone from collectEnded.
func (h *Host) bar(id base.GroupID) {
	if h.replicas.byGroup[id] == nil && !h.barred(id) {
		h.add(group.Empty(&h.env, id, max(h.replicas.tombstones[id], 1))).Remove(group.GroupEnded)
	}
}

// barred reports whether a shard's final tombstone is on disk. A replica keeps its slot until then.
func (h *Host) barred(id base.GroupID) bool {
	return h.replicas.byGroup[id] == nil && h.replicas.tombstones[id] == base.NoMoreReplicas
}

// tickClosing bars the shards whose replica was already leaving when the drop came. The tombstone of
// such a replica would let a later one in.
func (h *Host) tickClosing() {
	for _, id := range h.closing.pending {
		h.bar(id)
	}
}

// closedVersion returns the latest version of the layout whose closing spaces this node has closed.
func (h *Host) closedVersion() uint64 {
	c := &h.closing
	for len(c.pending) > 0 && h.barred(c.pending[0]) {
		c.pending = c.pending[1:]
	}
	if len(c.pending) == 0 {
		c.pending, c.version = nil, h.control.Version()
	}
	return c.version
}
