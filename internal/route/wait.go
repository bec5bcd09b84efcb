package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// wait is the state of a call whose handler chose to wait. The call is then routed as a watch of its
// key, through whatever becomes of the shard, until a leader ends that watch and it starts afresh.
type wait struct {
	seen base.Revision
	// ends is a reading of Clock.Elapsed.
	ends time.Duration
	// token names the latest watch that was sent.
	token uint64
}

// beginWait ends c's attempts. Their recorded result changed nothing, so none is uncertain any more.
func (r *Router) beginWait(c *Call, result wire.Result) {
	if c.session != nil {
		c.session.release(c)
	}
	seen, length := result.Waited()
	c.progress = progress{parcel: c.parcel, slot: c.slot, wait: &wait{seen: seen, ends: r.now.Elapsed + length}}
}

func (r *Router) packWatch(p *parcel) *sharddpb.Watch {
	c := p.pipeline.queue.head
	p.take(c)
	p.bytes = callOverhead + len(c.Request.Key)
	c.wait.token = r.opts.Rand.Uint64()
	left := max(c.wait.ends-r.now.Elapsed, 0)
	return &sharddpb.Watch{Key: []byte(c.Request.Key), Revision: uint64(c.wait.seen), WaitUs: uint64(left.Microseconds()), Token: c.wait.token}
}

// watched takes a watch's receipt that is no refusal.
func (r *Router) watched(p *parcel, held bool) {
	c := p.calls[0]
	if c == nil {
		return
	}
	p.pipeline.served(p.node.id)
	if held {
		c.cause = refusal.New(refusal.Unavailable, "it was waiting for its key to change")
		r.held[p.id], p.node.watchedBy = p, p.pipeline
		p.node.held++
		return
	}
	if c.Request.Read == sharddpb.Read_READ_STALE {
		c.Request.Read = sharddpb.Read_READ_LINEARIZABLE // or it might not see the change, and spin
	}
	c.wait, c.cause = nil, nil
	r.retry(p)
}

// Held reports whether a node holds c until its key changes, and if so the reading of Clock.Elapsed
// at which it runs again in any case.
func (r *Router) Held(c *Call) (until time.Duration, held bool) {
	if c.wait == nil || c.parcel == nil || r.held[c.parcel.id] == nil {
		return 0, false
	}
	return c.wait.ends, true
}

// Obstacle returns what holds a started call up, or nil if it is held or has finished.
func (r *Router) Obstacle(c *Call) error {
	_, held := r.Held(c)
	switch {
	case held || c.parcel == nil && c.queue == nil:
		return nil
	case c.parcel != nil:
		return fmt.Errorf("%s has not answered for %s", c.parcel.node, c.parcel.pipeline.shard)
	}
	return cmp.Or(c.queue.cause, c.cause, fmt.Errorf("no node has answered for space %q", c.Request.Space))
}

// takeHeld returns the held parcel with that ID, which is then held no more, or nil.
func (r *Router) takeHeld(id uint64) *parcel {
	p := r.held[id]
	if p != nil {
		delete(r.held, id)
		p.node.held--
	}
	return p
}

// cancelWatch tells the node that has c's watch to let go of it. Nothing waits for the answer.
func (r *Router) cancelWatch(c *Call) {
	p := c.parcel
	r.takeHeld(p.id)
	r.lastID++
	message := p.pipeline.shard.message(r.lastID)
	message.Watch = &sharddpb.Watch{Key: []byte(c.Request.Key), Token: c.wait.token, Cancel: true}
	r.out.Sends = append(r.out.Sends, Send{Node: p.node.id, Parcel: message})
}

// rewatch routes again the watches that a node held on a stream that has ended.
func (r *Router) rewatch(n *node, cause error) {
	if n.held == 0 {
		return
	}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(r.held))) {
		if r.held[id].node == n {
			r.bounce(r.takeHeld(id), cause, 0)
		}
	}
}

// sound gives a quiet node that holds watches something to answer, so that its silence would show.
// That is one parcel for the node, however many watches it holds.
func (r *Router) sound(n *node) {
	if n.held == 0 || n.parcels > 0 || r.now.Elapsed-n.quietSince < r.opts.Silence {
		return
	}
	p, message := r.newParcel(n.watchedBy, n)
	p.calls, message.Watch = []*Call{nil}, &sharddpb.Watch{Cancel: true}
	r.launch(p, message)
}
