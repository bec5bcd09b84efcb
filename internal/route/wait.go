package route

import (
	"bytes"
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
	// lapses is when a leader ends that watch in any case.
	lapses time.Duration
	// sentTo is the node that it went to, whose streams had then ended breaks times.
	sentTo *node
	breaks int
	// bare is set if watches are not to name the call, so that any change of the key ends them.
	bare bool
}

// beginWait ends c's attempts. Their recorded result changed nothing, so none is uncertain any more.
func (r *Router) beginWait(c *Call, result wire.Result) {
	if c.session != nil {
		c.session.release(c)
	}
	seen, length := result.Waited()
	c.progress = progress{parcel: c.parcel, slot: c.slot, wait: &wait{seen: seen, ends: r.now.Elapsed + length, bare: wire.Obstructed(seen)}}
}

func (r *Router) packWatch(p *parcel) *sharddpb.Watch {
	c := p.pipeline.queue.head
	p.take(c)
	q, w := &c.Request, c.wait
	// A leader runs the handler of a call that a watch names. If that may have killed one, no other gets to.
	w.bare = w.bare || len(q.Argument) > wire.MaxWatchedArgumentBytes || w.sentTo != nil && w.sentTo.breaks != w.breaks
	w.token, w.lapses, w.sentTo, w.breaks = r.opts.Rand.Uint64(), w.ends, p.node, p.node.breaks
	left := max(w.ends-r.now.Elapsed, 0)
	watch := &sharddpb.Watch{Key: []byte(q.Key), Revision: uint64(w.seen), WaitUs: uint64(left.Microseconds()), Token: w.token}
	if q.Kind == Await {
		watch.Holder = q.Argument
	}
	if q.Kind == Changes {
		watch.Changes, watch.Cancel, w.lapses = q.Changes, true, r.now.Elapsed+wire.MaxWait
	}
	if !w.bare {
		w.lapses = r.now.Elapsed + wire.MaxWait
		watch.Operation, watch.Argument = q.Operation, bytes.Clone(q.Argument)
		watch.IdempotencyKey, watch.Command = []byte(q.IdempotencyKey), q.Kind == Command
	}
	p.bytes = callOverhead + len(q.Key) + len(watch.Operation) + len(watch.Argument) + len(watch.IdempotencyKey) + q.Changes.SizeVT()
	return watch
}

// watched takes a watch's receipt that is no refusal.
func (r *Router) watched(p *parcel, receipt *sharddpb.Receipt) {
	c := p.calls[0]
	if c == nil {
		return
	}
	p.pipeline.served(p.node.id)
	if receipt.GetHeld() {
		c.cause = whyWaiting(c.wait.seen)
		r.held[p.id], p.node.watchedBy = p, p.pipeline
		p.node.held++
		return
	}
	if c.Request.Kind == Changes && receipt.GetChanges() == nil {
		r.fail(c, refusal.NeedsV2("the change feed")) // An older node has taken the ask for a cancel.
		return
	}
	if c.Request.Kind == Await || c.Request.Kind == Changes {
		r.finish(c, Outcome{Changes: receipt.GetChanges()})
		return
	}
	if c.Request.Read == sharddpb.Read_READ_STALE {
		c.Request.Read = sharddpb.Read_READ_LINEARIZABLE // or it might not see the change, and spin
	}
	c.wait, c.cause = nil, nil
	r.retry(p)
}

func whyWaiting(seen base.Revision) error {
	switch seen {
	case wire.AwaitsLock, wire.AwaitsTurn:
		return refusal.New(refusal.Busy, "it was waiting for a transaction that had locked its key")
	case wire.AwaitsOutbox:
		return refusal.New(refusal.Busy, "its messages could not be taken, since the outbox is full or their space is not known: see `shardctl messages`")
	default:
		return refusal.New(refusal.Unavailable, "it was waiting for its key to change")
	}
}

// stepBack takes a watch that a node had no room for out of its parcel, and queues it behind the others. A node answers
// a watch whose key has changed even then, so one that must go on waiting would hold up calls that need not.
func (r *Router) stepBack(p *parcel) {
	if c := p.calls[0]; c != nil && c.wait != nil {
		c.detach()
		r.place(c, (*queue).pushBack)
	}
}

// Held reports whether a node holds c until its key changes, and if so the reading of Clock.Elapsed
// at which it runs again in any case.
func (r *Router) Held(c *Call) (until time.Duration, held bool) {
	if c.wait == nil || c.parcel == nil || r.held[c.parcel.id] == nil {
		return 0, false
	}
	return c.wait.lapses, true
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
	n.breaks++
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
