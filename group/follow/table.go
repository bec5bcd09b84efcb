// Package follow holds the readers of a shard's changes that have caught up, and finds those whose keys have changed. A
// write costs nothing for the readers of other single keys, and one search for each reader of a range.
package follow

import (
	"container/list"
	"slices"
	"sort"

	"github.com/shardd/shardd/internal/base"
)

// Follower is one held ask.
type Follower[Caller any] struct {
	// Token names it.
	Token uint64
	Keys  base.Span
	// Ends is when it runs out, though not before those that were added earlier.
	Ends   base.Time
	Caller Caller

	place *list.Element
}

func (f *Follower[Caller]) ofOneKey() bool { return f.Keys.End == f.Keys.Start.Next() }

// Table is the followers of one shard. The zero value is empty. Its methods return the followers that they remove.
type Table[Caller any] struct {
	// Through is the revision up to which no follower has a change to get.
	Through base.Revision

	byAge   *list.List
	byToken map[uint64]*Follower[Caller]
	ofKey   map[base.Position][]*Follower[Caller]
	ranges  []*Follower[Caller]
}

// Empty reports whether there are no followers.
func (t *Table[Caller]) Empty() bool { return len(t.byToken) == 0 }

// Add takes a follower, whose token no other has.
func (t *Table[Caller]) Add(f *Follower[Caller]) {
	if t.byAge == nil {
		t.byAge, t.byToken, t.ofKey = list.New(), map[uint64]*Follower[Caller]{}, map[base.Position][]*Follower[Caller]{}
	}
	f.place, t.byToken[f.Token] = t.byAge.PushBack(f), f
	if f.ofOneKey() {
		t.ofKey[f.Keys.Start] = append(t.ofKey[f.Keys.Start], f)
	} else {
		t.ranges = append(t.ranges, f)
	}
}

// Changed removes the followers of any of those keys, which are in order.
func (t *Table[Caller]) Changed(keys [][]byte) (woken []*Follower[Caller]) {
	t.ranges = slices.DeleteFunc(t.ranges, func(f *Follower[Caller]) bool {
		i := sort.Search(len(keys), func(i int) bool { return string(keys[i]) >= string(f.Keys.Start) })
		concerned := i < len(keys) && f.Keys.Contains(base.Position(keys[i]))
		if concerned {
			woken = append(woken, f)
		}
		return concerned
	})
	for i := 0; i < len(keys) && len(t.ofKey) > 0; i++ {
		if found := t.ofKey[base.Position(keys[i])]; found != nil {
			woken = append(woken, found...)
			delete(t.ofKey, base.Position(keys[i]))
		}
	}
	for _, f := range woken {
		t.forget(f)
	}
	return woken
}

// Cancel removes the follower with that token, if there is one.
func (t *Table[Caller]) Cancel(token uint64) []*Follower[Caller] {
	f := t.byToken[token]
	if f == nil {
		return nil
	}
	t.forget(f)
	same := func(other *Follower[Caller]) bool { return other == f }
	if !f.ofOneKey() {
		t.ranges = slices.DeleteFunc(t.ranges, same)
	} else if rest := slices.DeleteFunc(t.ofKey[f.Keys.Start], same); len(rest) > 0 {
		t.ofKey[f.Keys.Start] = rest
	} else {
		delete(t.ofKey, f.Keys.Start)
	}
	return []*Follower[Caller]{f}
}

// Alarm returns when the first follower ends, or zero.
func (t *Table[Caller]) Alarm() base.Time {
	if t.Empty() {
		return 0
	}
	return t.oldest().Ends
}

// Ring removes the followers that have ended by now.
func (t *Table[Caller]) Ring(now base.Time) (ended []*Follower[Caller]) {
	for !t.Empty() && t.oldest().Ends <= now {
		ended = append(ended, t.Cancel(t.oldest().Token)...)
	}
	return ended
}

// Clear removes all.
func (t *Table[Caller]) Clear() (all []*Follower[Caller]) {
	for !t.Empty() {
		all = append(all, t.oldest())
		t.forget(t.oldest())
	}
	*t = Table[Caller]{Through: t.Through}
	return all
}

func (t *Table[Caller]) oldest() *Follower[Caller] { return t.byAge.Front().Value.(*Follower[Caller]) }

func (t *Table[Caller]) forget(f *Follower[Caller]) {
	t.byAge.Remove(f.place)
	delete(t.byToken, f.Token)
}
