package sim

import (
	"container/heap"
	"time"
)

// schedule is the virtual clock and all that is to happen.
type schedule struct {
	now    time.Duration
	serial uint64
	events events
}

type scheduled struct {
	at time.Duration
	// serial keeps events of one instant in the order in which they were planned.
	serial uint64
	do     func()
}

func (s *schedule) after(d time.Duration, do func()) {
	s.serial++
	heap.Push(&s.events, &scheduled{s.now + d, s.serial, do})
}

func (s *schedule) step() {
	e, _ := heap.Pop(&s.events).(*scheduled)
	s.now = max(s.now, e.at) // an scheduled is late after a skip
	e.do()
}

// runUntil goes on until done, which it asks ten times a virtual second, or until limit has passed.
func (s *schedule) runUntil(limit time.Duration, done func() bool) bool {
	for end := s.now + limit; s.now < end; {
		if done() {
			return true
		}
		waiting := true
		s.after(100*time.Millisecond, func() { waiting = false })
		for waiting {
			s.step()
		}
	}
	return done()
}

type events []*scheduled

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }

func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}

func (e *events) Push(x any) {
	added, _ := x.(*scheduled)
	*e = append(*e, added)
}

func (e *events) Pop() any {
	last := len(*e) - 1
	popped := (*e)[last]
	(*e)[last], *e = nil, (*e)[:last]
	return popped
}
