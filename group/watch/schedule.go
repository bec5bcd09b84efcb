package watch

import (
	"container/heap"

	"github.com/shardd/shardd/internal/base"
)

// alarm is a value's place in a schedule.
type alarm[T any] struct {
	value T
	// at is zero while the alarm is not set.
	at    base.Time
	index int
}

// schedule holds alarms, soonest first. The zero value is empty.
type schedule[T any] []*alarm[T]

// set moves an alarm to a time, or unsets it if that is zero.
func (s *schedule[T]) set(a *alarm[T], at base.Time) {
	if a.at != 0 {
		heap.Remove(s, a.index)
	}
	a.at = at
	if at != 0 {
		heap.Push(s, a)
	}
}

// next returns the time of the first alarm, or zero.
func (s *schedule[T]) next() base.Time {
	if len(*s) == 0 {
		return 0
	}
	return (*s)[0].at
}

// due reports whether the first alarm is set for now or earlier.
func (s *schedule[T]) due(now base.Time) bool { return len(*s) > 0 && s.next() <= now }

func (s *schedule[T]) first() T { return (*s)[0].value }

// Len implements heap.Interface.
func (s *schedule[T]) Len() int { return len(*s) }

// Less implements heap.Interface.
func (s *schedule[T]) Less(i, j int) bool { return (*s)[i].at < (*s)[j].at }

// Swap implements heap.Interface.
func (s *schedule[T]) Swap(i, j int) {
	all := *s
	all[i], all[j] = all[j], all[i]
	all[i].index, all[j].index = i, j
}

// Push implements heap.Interface.
func (s *schedule[T]) Push(x any) {
	a := x.(*alarm[T])
	a.index = len(*s)
	*s = append(*s, a)
}

// Pop implements heap.Interface.
func (s *schedule[T]) Pop() any {
	last := len(*s) - 1
	a := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return a
}
