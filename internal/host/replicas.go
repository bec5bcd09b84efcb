package host

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
)

// slot is a replica, together with the host's bookkeeping about it.
type slot struct {
	*group.Replica
	// claim is the shard that the replica holds or is being given. It is zero for an empty one.
	claim base.Descriptor
	// spared is set if the replica's group is gone, but its left neighbour here may still need it for a merge.
	// The host looks again at each tick.
	spared bool
	// alarm is the time under which the slot is listed in the host's alarms, or zero if it is not.
	alarm base.Time
	// replaceAfter is the tick before which the replica takes no further snapshot, while the disk is nearly full.
	replaceAfter int
	// lastDelta is zero if the replica has made no delta since the node started.
	lastDelta deltaTurn
	// These say which of the host's lists the slot is in.
	touched, queued, starved, awake, unreported bool
}

func (s *slot) needsTicks() bool { return s.NeedsTicks() || s.spared && !s.Removing() }

type replicas struct {
	byGroup map[base.GroupID]*slot
	// inOrder has every slot, by group, so that walking them does not depend on map order.
	inOrder *btree.BTreeG[*slot]
	// bySpan has the slots with a claim, by space and start.
	bySpan *btree.BTreeG[*slot]
	// tombstones has, for each group that has left, the lowest replica that may still come here.
	tombstones map[base.GroupID]base.ReplicaID
	// touched has the replicas that need a Flush, and queued those that need one when the log writer is next
	// free. awake has those that get ticks.
	touched, queued, awake []*slot
	starved                deltaLine
}

const treeDegree = 16

func newReplicas(tombstones map[base.GroupID]base.ReplicaID) replicas {
	rs := replicas{
		byGroup:    map[base.GroupID]*slot{},
		tombstones: map[base.GroupID]base.ReplicaID{},
		inOrder:    btree.NewG(treeDegree, func(a, b *slot) bool { return a.Group() < b.Group() }),
		bySpan: btree.NewG(treeDegree, func(a, b *slot) bool {
			return cmp.Or(cmp.Compare(a.claim.Space.ID, b.claim.Space.ID), cmp.Compare(a.claim.Span.Start, b.claim.Span.Start)) < 0
		}),
	}
	maps.Copy(rs.tombstones, tombstones)
	return rs
}

// at is a search key for bySpan.
func at(space base.SpaceID, position base.Position) *slot {
	return &slot{claim: base.Descriptor{Space: base.Space{ID: space}, Span: base.Span{Start: position}}}
}

// owner returns the slot whose claim holds position, or nil.
func (rs *replicas) owner(space base.SpaceID, position base.Position) (owner *slot) {
	rs.bySpan.DescendLessOrEqual(at(space, position), func(s *slot) bool {
		if s.claim.Space.ID == space && s.claim.Span.Contains(position) {
			owner = s
		}
		return false
	})
	return owner
}

// firstAfter returns the first slot that serves a space with a higher ID, or nil.
func (rs *replicas) firstAfter(space base.SpaceID) (first *slot) {
	rs.bySpan.AscendGreaterOrEqual(at(space+1, ""), func(s *slot) bool {
		if s.serves() {
			first = s
		}
		return first == nil
	})
	return first
}

// overlapping returns the other groups' replicas whose claims overlap d.
func (rs *replicas) overlapping(d base.Descriptor) (others []*group.Replica) {
	from := at(d.Space.ID, d.Span.Start)
	if s := rs.owner(d.Space.ID, d.Span.Start); s != nil {
		from = s
	}
	rs.bySpan.AscendGreaterOrEqual(from, func(s *slot) bool {
		overlaps := s.claim.Space.ID == d.Space.ID && s.claim.Span.Overlaps(d.Span)
		if overlaps && s.Group() != d.Group {
			others = append(others, s.Replica)
		}
		return overlaps
	})
	return others
}

func (h *Host) add(r *group.Replica) *slot {
	s := &slot{Replica: r}
	h.replicas.byGroup[r.Group()] = s
	h.replicas.inOrder.ReplaceOrInsert(s)
	s.Reconsider()
	return h.touch(s)
}

// index brings a slot's claim up to date with its replica. It removes the replica if the new descriptor, or
// the layout, proves that it must go.
func (h *Host) index(s *slot) {
	d, ok := s.Descriptor()
	if !ok || s.claim.Group != 0 && !d.Newer(s.claim) {
		return
	}
	h.claim(s, d)
	for _, m := range d.Config.Members() {
		h.Meet(m.Node)
	}
	s.Reconsider()
	h.collectIfLeft(s, d)
	h.collectRecorded(s)
}

// claim records that s holds d's span. A group's start never changes, so it keeps its place.
func (h *Host) claim(s *slot, d base.Descriptor) {
	s.claim = d
	h.replicas.bySpan.ReplaceOrInsert(s)
}

// touch puts s in line for a Flush.
func (h *Host) touch(s *slot) *slot {
	if !s.touched {
		s.touched = true
		h.replicas.touched = append(h.replicas.touched, s)
	}
	return s
}

// each touches every replica and calls f, which must not add or forget any.
func (h *Host) each(f func(*slot)) {
	for s := range h.replicas.inOrder.Ascend {
		f(h.touch(s))
	}
}

func (h *Host) tickReplicas() {
	h.replicas.awake = slices.DeleteFunc(h.replicas.awake, func(s *slot) bool {
		s.awake = s.needsTicks()
		if !s.awake {
			return true
		}
		h.touch(s).Tick()
		if s.spared {
			h.collectRecorded(s)
		}
		return false
	})
}

func (h *Host) flushReplicas() {
	rs := &h.replicas
	propose := h.writers.log == nil
	if propose {
		for _, s := range rs.queued {
			h.touch(s).queued = false
		}
		rs.queued = rs.queued[:0]
	}
	if len(rs.starved.waiting) > 0 && !h.env.Deltas.Spent() {
		// They go first, or the shard that has just freed the memory would always take it again.
		released := rs.starved.release()
		for _, s := range released {
			s.touched = true
		}
		rs.touched = append(released, rs.touched...)
	}
	// A Flush may touch more, by a split.
	for i := 0; i < len(rs.touched); i++ {
		s := rs.touched[i]
		if !s.touched {
			continue // It was in the list twice.
		}
		s.touched = false
		if !h.holds(s) {
			continue
		}
		s.Flush(propose)
		h.alarms.set(s)
		if !propose && !s.queued && s.HasQueued() {
			s.queued, rs.queued = true, append(rs.queued, s)
		}
		if s.AwaitsMemory() {
			rs.starved.join(s)
		}
		if !s.awake && s.needsTicks() {
			s.awake, rs.awake = true, append(rs.awake, s)
		}
		if s.TakeChanged() {
			h.report(s)
		}
	}
	clear(rs.touched)
	rs.touched = rs.touched[:0]
}

// holds reports whether s has not been forgotten.
func (h *Host) holds(s *slot) bool { return h.replicas.byGroup[s.Group()] == s }
