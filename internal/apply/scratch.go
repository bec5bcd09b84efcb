package apply

import "sync"

// maxReusedKeys and maxReusedBytes keep an unusually large delta from leaving its memory in a Scratch.
const (
	maxReusedKeys  = 4096
	maxReusedBytes = 256 << 10
)

// Scratch passes the memory of one evaluation on to another, in any shard. Most of what evaluating a small command
// costs is otherwise touching fresh memory. The garbage collector empties it. A nil *Scratch reuses nothing.
type Scratch struct {
	pool sync.Pool
}

// take returns an empty pending state.
func (sc *Scratch) take() *pending {
	if sc != nil {
		if p, found := sc.pool.Get().(*pending); found {
			return p
		}
	}
	return &pending{from: sc}
}

// recycle gives p back to where it came from. Nothing may use it afterwards.
func (p *pending) recycle() {
	if p == nil || p.from == nil || p.keys.Len() > maxReusedKeys {
		return
	}
	p.keys.Reset()
	// One client's list is kept, since most shards hear from few.
	for _, r := range p.replies { // unordered: the longest wins
		if cap(r.Replies) > cap(p.spareReplies) && cap(r.Replies) <= maxReusedKeys {
			clear(r.Replies)
			p.spareReplies = r.Replies[:0]
		}
	}
	p.meta, p.replies, p.timers, p.locks, p.posted = Meta{}, nil, pendingTimers{}, nil, nil
	p.from.pool.Put(p)
}
