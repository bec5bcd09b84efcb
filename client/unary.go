package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/waiting"
)

const (
	// helloTimeout is how long an address may stay silent before the next is tried.
	helloTimeout = time.Second
	// attemptTimeout is the same for a request that may be repeated.
	attemptTimeout = 3 * time.Second
	// maxTimeoutDoublings bounds how far both grow, round by round, for a cluster that is only slow.
	maxTimeoutDoublings = 4
)

// unaryCall is a request that any node can serve, outside the batched streams.
type unaryCall struct {
	// once forbids another attempt after one that may have been carried out.
	once bool
	// long lifts the time limit on an attempt. The connection's pings still find a node that is gone.
	long bool
	// founding allows a node that has no cluster.
	founding bool
	// here makes it a failure that the node asked does not hold or lead the shard.
	here bool
	// first, if not empty, is the address to try before the others.
	first string
	// attempt makes the RPC, and returns its error as it is.
	attempt func(ctx context.Context, p peer) error
}

// run takes call round the cluster's addresses until it succeeds, fails for good, or ctx ends.
// uncertain reports whether an attempt may have been carried out.
func (c *Client) run(ctx context.Context, call unaryCall) (uncertain bool, err error) {
	ctx, release := c.bound(ctx)
	defer release()
	// cause is the last failure. One that a node gave outranks that of an address with no node.
	var cause error
	for round := range waiting.Attempts(ctx, backoff()) {
		doublings := min(round, maxTimeoutDoublings)
		addresses, foreign := c.addresses(), 0
		if i := slices.Index(addresses, call.first); i > 0 {
			addresses[0], addresses[i] = addresses[i], addresses[0]
		}
		var uninitialised, answered error
		for _, address := range addresses {
			began := time.Now()
			sent, err := c.try(ctx, call, address, doublings)
			if err == nil {
				c.directory.prefer(address)
				return uncertain, nil
			}
			code := codeOf(err)
			uncertain = uncertain || sent && (code == 0 || code == refusal.Uncertain)
			if code == 0 && expired(ctx) {
				if cause == nil || sent && call.once {
					cause = err
				}
				return uncertain, because(ended(ctx), cause)
			}
			switch {
			case uncertain && call.once, call.final(code):
				return uncertain, err
			case sent && call.once && usedUp(ctx, began):
				// Another attempt would be cut off, and make an unknown outcome of a known one.
				<-ctx.Done()
				return false, because(ended(ctx), err)
			case code == refusal.Uninitialised:
				uninitialised = err
			case code == refusal.Foreign, code == refusal.Unauthenticated:
				foreign++
			case sent:
				answered = err
			}
			cause = err
			if answered != nil {
				cause = answered
			}
		}
		switch {
		case foreign == len(addresses):
			return uncertain, cause
		case uninitialised != nil && !call.founding && (c.only != nil || !c.directory.pinned()):
			return uncertain, uninitialised
		}
	}
	return uncertain, because(ended(ctx), cause)
}

// usedUp reports whether an attempt took nearly all the time that it had. A node retries a call, or
// lets it wait, until just before its deadline, and then says why it failed.
func usedUp(ctx context.Context, began time.Time) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) < time.Since(began)/4
}

func (c *Client) addresses() []string {
	if c.only == nil {
		return c.directory.addresses()
	}
	// It has an ID only if another node told of it.
	address, aliases := c.directory.whereabouts(base.NodeID(c.only.GetId()))
	return append(aliases, cmp.Or(address, c.only.GetAddress()))
}

// try makes one attempt at one address. The hello comes first so that, where no node of the cluster
// answers, the request itself is known to be unsent.
func (c *Client) try(ctx context.Context, call unaryCall, address string, doublings int) (sent bool, err error) {
	hello, cancel := context.WithTimeout(ctx, helloTimeout<<doublings)
	defer cancel()
	p, err := c.directory.greet(hello, address)
	switch name := p.hello.GetNode().GetName(); {
	case err != nil:
		return false, err
	case c.only != nil && name != c.only.GetName():
		return false, fmt.Errorf("node %q is no longer at %s: node %q answers there", c.only.GetName(), address, name)
	case !p.initialised() && !call.founding:
		return false, errUninitialised(address)
	}
	if !call.once && !call.long {
		ctx, cancel = context.WithTimeout(ctx, attemptTimeout<<doublings)
		defer cancel()
	}
	if err := call.attempt(tracecontext.Outgoing(p.meant(ctx)), p); err != nil {
		return true, explain(address, err)
	}
	return true, nil
}

// final reports whether a refusal would be the same later, and from any node.
func (call unaryCall) final(code refusal.Code) bool {
	switch code {
	case refusal.Invalid, refusal.NotFound, refusal.UnknownOperation, refusal.Conflict, refusal.ConditionFailed, refusal.DiskFull, refusal.Denied,
		refusal.ChangesNotKept, refusal.CursorTooOld, refusal.OtherHistory:
		return true
	case refusal.NotLeader, refusal.WrongShard:
		return call.here
	default:
		return false
	}
}
