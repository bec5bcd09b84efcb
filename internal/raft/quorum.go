package raft

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// agreed returns the highest value that a quorum has reached. In a joint configuration a quorum is
// a majority of each side (paper 6).
func agreed[T ~uint64](c *base.Config, reached func(base.Member) T) T {
	value := agreedAmong(c.Voters, reached)
	if c.Joint() {
		value = min(value, agreedAmong(c.Outgoing, reached))
	}
	return value
}

func agreedAmong[T ~uint64](voters []base.Member, reached func(base.Member) T) T {
	values := make([]T, 0, base.MaxReplicas)
	for _, m := range voters {
		values = append(values, reached(m))
	}
	slices.Sort(values)
	quorum := len(values)/2 + 1
	return values[len(values)-quorum]
}

// majority reports whether a quorum says yes.
func majority(c *base.Config, yes func(base.Member) bool) bool {
	return agreed(c, func(m base.Member) uint64 {
		if yes(m) {
			return 1
		}
		return 0
	}) == 1
}
