package route

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// diskFullRetries is how often a shard whose disk is full is tried again before its calls fail. It
// leaves a moment for another replica to take over; freeing space takes an operator.
const diskFullRetries = 6

// Receipt takes a node's answer to a parcel. One that comes after the parcel was given up on is ignored.
func (r *Router) Receipt(receipt *sharddpb.Receipt) {
	p := r.parcels[receipt.GetId()]
	if p != nil {
		r.land(p)
		if receipt.GetRefusal() == nil {
			p.node.took(r.now.Elapsed-p.sent, &r.opts)
		}
	} else {
		p = r.takeHeld(receipt.GetId())
	}
	if p == nil {
		return
	}
	p.node.quietSince = r.now.Elapsed
	s := p.pipeline.shard
	learnt := len(receipt.GetRoutes()) > 0 && !s.retired && r.learn(s.space, receipt.GetRoutes())
	if refused := receipt.GetRefusal(); refused != nil {
		r.refused(p, &refusal.Error{Refusal: refused}, learnt)
		return
	}
	if p.pipeline.kind == watches {
		r.watched(p, receipt)
		return
	}
	p.pipeline.seekLeader(receipt.GetRoutes())
	if c := p.calls[0]; c != nil && c.Request.Kind == Page {
		p.pipeline.served(p.node.id)
		if err := c.Request.TakePage(s.Space, receipt.GetPage()); err != nil {
			r.fail(c, err)
		} else {
			r.finish(c, Outcome{})
		}
		return
	}
	r.results(p, receipt.GetResults())
}

// refused handles a parcel that has no results. learnt says that it came with newer routes.
func (r *Router) refused(p *parcel, why *refusal.Error, learnt bool) {
	pipe, hint := p.pipeline, base.NodeID(why.GetLeader())
	if hint == 0 && learnt {
		hint = pipe.shard.leader
	}
	switch why.GetCode() {
	case refusal.Invalid, refusal.Denied, refusal.ChangesNotKept, refusal.CursorTooOld, refusal.OtherHistory:
		r.failAll(p, why)
	case refusal.UnknownOperation:
		r.failOperation(p, why)
	case refusal.Busy, refusal.DiskFull:
		if why.GetCode() == refusal.DiskFull && pipe.failures >= diskFullRetries {
			r.failAll(p, why)
			return
		}
		if p.failed(why) {
			r.rest(pipe)
		}
		r.stepBack(p)
		r.retry(p)
	case refusal.WrongShard, refusal.NotFound:
		if !learnt {
			r.doubt(pipe.shard)
		}
		r.bounce(p, why, hint)
	case refusal.NotLeader, refusal.Unavailable, refusal.Uninitialised, refusal.Foreign:
		r.bounce(p, why, hint)
	default:
		// Uncertain, or a code that this build does not know and so cannot take for a refusal.
		p.mayHaveRun()
		r.bounce(p, why, hint)
	}
}

func (r *Router) failAll(p *parcel, cause error) {
	for _, c := range p.calls {
		if c != nil {
			r.fail(c, cause)
		}
	}
}

// failOperation fails the calls of an operation that the machine lacks, and retries those that
// only shared their parcel.
func (r *Router) failOperation(p *parcel, why *refusal.Error) {
	if why.GetOperation() == "" {
		r.failAll(p, why)
		return
	}
	named := func(c *Call) bool { return c != nil && c.Request.Operation == why.GetOperation() }
	// The culprit may have been abandoned. If not the node is at fault, and must not be spun on.
	// Either way the refusal is not about the calls that are left, and must not become their error.
	if !slices.ContainsFunc(p.calls, named) && p.failed(refusal.New(refusal.Unavailable, "%s turned a batch away for another call's sake", p.node)) {
		r.rest(p.pipeline)
	}
	for _, c := range p.calls {
		if named(c) {
			r.fail(c, why)
		}
	}
	r.retry(p)
}

// results finishes the calls that have an outcome, and retries the rest.
func (r *Router) results(p *parcel, packed []byte) {
	var setback error
	for _, c := range p.calls {
		result, rest, err := wire.NextResult(packed)
		packed = rest
		switch {
		case c == nil:
		case err != nil:
			c.mayHaveRun()
			r.fail(c, fmt.Errorf("the answer from %s: %w", p.node, err))
		case recorded(result.Status):
			c.session.noteResult(result, &r.opts)
			r.finish(c, OutcomeOf(p.pipeline.shard.Space.Machine, result))
		case result.Status == wire.Waiting:
			r.beginWait(c, result)
		default:
			if err := r.unrecorded(c, result); err != nil {
				setback = err
			}
		}
	}
	if setback == nil {
		p.pipeline.served(p.node.id)
	} else if p.failed(setback) {
		r.redirect(p.pipeline, p.node.id, 0)
	}
	r.retry(p)
}

// unrecorded handles a result that is no outcome. It leaves c in its parcel if it is to be tried
// again, and returns an error if that must wait.
func (r *Router) unrecorded(c *Call, result wire.Result) error {
	s := c.parcel.pipeline.shard
	switch result.Status {
	case wire.WrongShard:
		r.doubt(s)
		return refusal.New(refusal.WrongShard, "%s no longer holds the key", s)
	case wire.BadBirth:
		return r.restamp(c, s, result.ShardTime())
	case wire.Again:
		if result.LackedRoom() {
			return r.retryForRoom(c, refusal.New(refusal.DiskFull, "%s", result.Value))
		}
		c.mayHaveRun()
	case wire.Forgotten:
		r.fail(c, refusal.New(refusal.Conflict, "%s no longer has the command's reply", s))
	default:
		c.mayHaveRun()
		r.fail(c, fmt.Errorf("%s answered with status %d, which this client does not know: upgrade it", c.parcel.node, result.Status))
	}
	return nil
}

// retryForRoom gives a call that lacked room the same tries as a whole parcel gets.
func (r *Router) retryForRoom(c *Call, why error) error {
	c.lackedRoom++
	if c.lackedRoom > diskFullRetries {
		r.fail(c, why)
		return nil
	}
	return why
}

// restamp gives c a birth time by the shard's clock, unless an attempt with the old one may have
// run: the shard may have forgotten that attempt, and would run this one too.
func (r *Router) restamp(c *Call, s *shard, shardTime base.Time) error {
	s.skew = shardTime.Std().Sub(r.now.Wall.Std())
	s.space.skew = s.skew
	why := refusal.New(refusal.Conflict, "the command was born at %s, too far from the time in %s, %s, to be run or recalled",
		c.birth.Std(), s, shardTime.Std())
	if c.uncertain {
		r.fail(c, why)
		return nil
	}
	c.birth = shardTime
	if c.restamped {
		return why
	}
	c.restamped = true
	return nil
}
