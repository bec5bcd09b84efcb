package route

import (
	"container/heap"
	"time"

	"github.com/shardd/shardd/internal/wire"
)

// pauses holds the Pause and Await calls, as a heap whose top ends first.
type pauses []*Call

// beginPause starts the clock of a Pause or an Await, and reports whether that is all there is to it.
func (r *Router) beginPause(c *Call) (whole bool) {
	c.pauseEnds = r.now.Elapsed + min(c.Request.Length, wire.MaxWait)
	heap.Push(&r.pauses, c)
	if c.Request.Kind == Await {
		c.wait = &wait{seen: c.Request.Seen, ends: c.pauseEnds, bare: true}
	}
	return c.Request.Kind == Pause
}

// endPauses finishes the calls whose time is up, and returns when the next one's is. An Await does not count on its
// watch for that, since a leader looks at the time only once a tick.
func (r *Router) endPauses() time.Duration {
	for len(r.pauses) > 0 {
		c := r.pauses[0]
		if c.pauseEnds > r.now.Elapsed {
			return c.pauseEnds
		}
		if c.parcel != nil {
			r.cancelWatch(c)
		}
		r.finish(c, Outcome{})
	}
	return 0
}

func (ps *pauses) remove(c *Call) {
	if c.pausePlace != 0 {
		heap.Remove(ps, c.pausePlace-1)
	}
}

func (ps pauses) Len() int           { return len(ps) }
func (ps pauses) Less(i, j int) bool { return ps[i].pauseEnds < ps[j].pauseEnds }

func (ps pauses) Swap(i, j int) {
	ps[i], ps[j] = ps[j], ps[i]
	ps[i].pausePlace, ps[j].pausePlace = i+1, j+1
}

func (ps *pauses) Push(x any) {
	c, _ := x.(*Call)
	*ps = append(*ps, c)
	c.pausePlace = len(*ps)
}

func (ps *pauses) Pop() any {
	last := len(*ps) - 1
	c := (*ps)[last]
	(*ps)[last], *ps, c.pausePlace = nil, (*ps)[:last], 0
	return c
}
