package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

const (
	// maxWaitingRequests bounds the requests that queue behind a write.
	maxWaitingRequests = 1024
	// maxRequestIDBytes bounds a request's ID, which is stored with its operation.
	maxRequestIDBytes = 64
)

// Reply takes the answer to a request for a change. It is called once, with one of the two set.
type Reply func(*sharddpb.Operation, *refusal.Error)

// request is a change that waits for its turn to be decided.
type request struct {
	id []byte
	// shard is the one shard that it touches, or zero if it may touch more.
	shard  base.GroupID
	dryRun bool
	// waits, if set, reports whether it should be passed over for now. It must turn false in a bounded time.
	waits func() bool
	plan  planFunc
	reply Reply
}

// planFunc checks a request and returns its operation. It adds any other rows to the draft, but only if
// it does not refuse. An operation that already has an ID is not started again.
type planFunc func(*env, *layout.Draft) (layout.Operation, *refusal.Error)

// planWith binds a request's message to the function that plans it.
func planWith[R any](plan func(*env, *layout.Draft, R) (layout.Operation, *refusal.Error), req R) planFunc {
	return func(e *env, d *layout.Draft) (layout.Operation, *refusal.Error) { return plan(e, d, req) }
}

// answer is what a caller is owed once its request has been written.
type answer struct {
	reply Reply
	op    layout.Operation
}

// requestQueue holds the requests that wait for their turn, oldest first.
type requestQueue struct {
	runner  *runner
	waiting []request
}

func (c *Controller) enqueue(r request) {
	switch {
	case !c.Serving():
		r.reply(nil, c.notLeader())
	case len(r.id) > maxRequestIDBytes:
		r.reply(nil, refusal.New(refusal.Invalid, "the request ID has %d bytes, and the limit is %d",
			len(r.id), maxRequestIDBytes))
	case len(c.lead.requests.waiting) >= maxWaitingRequests:
		r.reply(nil, refusal.New(refusal.Busy, "%d requests are waiting for the controller; try again shortly",
			maxWaitingRequests))
	default:
		c.lead.requests.waiting, c.dirty = append(c.lead.requests.waiting, r), true
	}
}

func (c *Controller) notLeader() *refusal.Error {
	refused := refusal.New(refusal.NotLeader, "node %q does not lead the controller", c.view.Node.GetName())
	if leader, _ := c.Leader(); leader != c.view.Self {
		refused.Leader = uint64(leader)
	}
	return refused
}

// take decides requests in order, for as long as they are independent of each other. It answers those
// that need no write, and returns the answers to the others.
func (q *requestQueue) take(d *layout.Draft) (answers []answer) {
	var touched []base.GroupID
	for next := 0; next < len(q.waiting) && !d.Full(); {
		r := q.waiting[next]
		if r.waits != nil && r.waits() {
			next++
			continue
		}
		if !d.Empty() && (r.shard == 0 || touched[0] == 0 || slices.Contains(touched, r.shard)) {
			break
		}
		q.waiting = slices.Delete(q.waiting, next, next+1)
		op, shown, refused := q.decide(d, r)
		if op.Exists() {
			answers, touched = append(answers, answer{r.reply, op}), append(touched, r.shard)
			d.Requests++
		} else {
			r.reply(shown, refused)
		}
	}
	return answers
}

// decide returns one of three things: the operation that it has added to the draft, an answer that needs
// no write, or a refusal.
func (q *requestQueue) decide(d *layout.Draft, r request) (added layout.Operation, shown *sharddpb.Operation, _ *refusal.Error) {
	if earlier := d.Layout.Operations.ByRequest[string(r.id)]; earlier.Exists() {
		return layout.Operation{}, q.runner.status(earlier), nil
	}
	if refused := d.CheckRoom(); refused != nil && r.shard != 0 {
		return layout.Operation{}, nil, refused
	}
	if r.dryRun {
		d = layout.NewDraft(d.Layout, d.Now)
		d.DryRun = true
	}
	rows := d.Len()
	op, refused := r.plan(q.runner.env, d)
	switch {
	case refused != nil:
		return layout.Operation{}, nil, refused
	case r.dryRun:
		return layout.Operation{}, op.Preview(), nil
	case op.ID() == 0:
		op.RequestId, op.Status.Reason = r.id, "at an operator's request"
		d.Start(op)
	case d.Len() == rows:
		return layout.Operation{}, q.runner.status(op), nil
	}
	return op, nil, nil
}
