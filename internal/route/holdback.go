package route

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/refusal"
)

// holdback keeps calls from a third node after two have died under them. One of the calls may be what killed
// those, and a node can have it barred only once it has restarted.
type holdback struct {
	nodes [2]*node
	// shard is what the nodes are asked about, to see whether they are back.
	shard *shard
	calls queue
	ends  time.Duration
	// missed is set once either node has failed to answer. Until then it may only be streams that broke.
	missed bool
}

// suspect notes that p's node has gone while it had p, and takes out of p the calls for which it is the second.
func (r *Router) suspect(p *parcel, cause error) {
	p.mayHaveRun()
	var made []*holdback
	for _, c := range p.calls {
		if c == nil || c.wait != nil {
			continue
		}
		first := c.lostNode
		c.lostNode = p.node
		if first == nil || first == p.node {
			continue
		}
		i := slices.IndexFunc(made, func(h *holdback) bool { return h.nodes[0] == first })
		if i < 0 {
			i, made = len(made), append(made, r.newHoldback(first, p, cause))
		}
		c.detach()
		made[i].calls.pushBack(c)
	}
	r.holdbacks = append(r.holdbacks, made...)
}

func (r *Router) newHoldback(first *node, p *parcel, cause error) *holdback {
	h := &holdback{nodes: [2]*node{first, p.node}, shard: p.pipeline.shard, ends: r.now.Elapsed + r.opts.Holdback}
	h.calls.cause = refusal.New(refusal.Unavailable, "%s and %s both went down while they had the call, "+
		"so it is held back from the others until one of them returns", first, p.node)
	for _, n := range h.nodes {
		if !n.down() {
			n.cause = cause // It has to answer a probe before it counts as up.
		}
	}
	return h
}

// reviewHoldbacks lets the calls go whose nodes are back or whose time is up, and returns when to look again.
func (r *Router) reviewHoldbacks() (next alarm) {
	r.holdbacks = slices.DeleteFunc(r.holdbacks, func(h *holdback) bool {
		up := 0
		for _, n := range h.nodes {
			h.missed = h.missed || n.probes > 0
			if r.usable(n.id, h.shard) {
				up++
			} else if !n.probing {
				next.setBy(n.probeAt)
			}
		}
		if up > 0 {
			// The node needs a moment to tell its peers what it found, and the other may be close behind.
			h.ends = min(h.ends, r.now.Elapsed+r.opts.Silence)
		}
		neverDown := up == len(h.nodes) && !h.missed
		if !neverDown && !h.calls.empty() && r.now.Elapsed < h.ends {
			next.setBy(h.ends)
			return false
		}
		for _, c := range slices.Backward(h.calls.list()) {
			c.detach()
			r.place(c, (*queue).pushFront)
		}
		return true
	})
	return next
}
