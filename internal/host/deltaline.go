package host

import (
	"cmp"
	"slices"
)

// deltaTurn numbers the deltas that a node has made since it started, from one.
type deltaTurn uint64

// deltaLine shares a node's memory for deltas fairly among its shards when there is too little for them all.
type deltaLine struct {
	// waiting has the replicas that wait for room to make a delta.
	waiting []*slot
	latest  deltaTurn
}

// served notes that a replica has made a delta.
func (l *deltaLine) served(s *slot) {
	l.latest++
	s.lastDelta = l.latest
}

func (l *deltaLine) join(s *slot) {
	if !s.starved {
		s.starved, l.waiting = true, append(l.waiting, s)
	}
}

// release empties the line, and returns first the replicas that have gone longest without a delta. The order of joining
// would not do: the replica whose job took the memory is back before those whose jobs found none.
func (l *deltaLine) release() []*slot {
	released := l.waiting
	l.waiting = nil
	slices.SortStableFunc(released, func(a, b *slot) int { return cmp.Compare(a.lastDelta, b.lastDelta) })
	for _, s := range released {
		s.starved = false
	}
	return released
}
