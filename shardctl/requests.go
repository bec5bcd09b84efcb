package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxWaitingRequests bounds the requests that queue behind a write.
	maxWaitingRequests = 1024
	// maxRequestIDBytes bounds a request's ID, which is stored with its operation.
	maxRequestIDBytes = 64
	// electionGrace is how many election timeouts a shard may go without a leader before a request
	// for it is refused for good: enough to notice a death, split a vote and elect.
	electionGrace = 5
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
	// plan checks the request and returns its operation. It adds any other rows to the draft, but
	// only if it does not refuse. An operation that already has an ID is not started again.
	plan  func(*draft) (operation, *refusal.Error)
	reply Reply
}

func (c *Controller) enqueue(r request) {
	switch {
	case !c.Serving():
		r.reply(nil, c.notLeader())
	case len(r.id) > maxRequestIDBytes:
		r.reply(nil, refusal.New(refusal.Invalid, "the request ID has %d bytes, and the limit is %d", len(r.id), maxRequestIDBytes))
	case len(c.lead.requests) >= maxWaitingRequests:
		r.reply(nil, refusal.New(refusal.Busy, "%d requests are waiting for the controller; try again shortly", maxWaitingRequests))
	default:
		c.lead.requests, c.dirty = append(c.lead.requests, r), true
	}
}

func (c *Controller) notLeader() *refusal.Error {
	refused := refusal.New(refusal.NotLeader, "node %q does not lead the controller", c.opts.Self.GetName())
	if leader, _ := c.Leader(); leader != c.self {
		refused.Leader = uint64(leader)
	}
	return refused
}

// takeRequests decides requests in order, for as long as they are independent of each other.
func (c *Controller) takeRequests(d *draft) {
	lead := c.lead
	var touched []base.GroupID
	for next := 0; next < len(lead.requests) && !d.full(); {
		r := lead.requests[next]
		if r.waits != nil && r.waits() {
			next++
			continue
		}
		if !d.empty() && (r.shard == 0 || touched[0] == 0 || slices.Contains(touched, r.shard)) {
			return
		}
		lead.requests = slices.Delete(lead.requests, next, next+1)
		if c.takeRequest(d, r) {
			touched = append(touched, r.shard)
		}
	}
}

// takeRequest answers a request, or adds it to the draft and returns true.
func (c *Controller) takeRequest(d *draft, r request) bool {
	table := &c.layout.operations
	if earlier := table.byRequest[string(r.id)]; earlier.exists() {
		r.reply(c.operationStatus(earlier), nil)
		return false
	}
	if r.shard != 0 {
		if refused := c.checkRoom(d); refused != nil {
			r.reply(nil, refused)
			return false
		}
	}
	if r.dryRun {
		d = c.newDraft()
		d.trial = true
	}
	rows := len(d.rows)
	op, refused := r.plan(d)
	switch {
	case refused != nil:
		r.reply(nil, refused)
		return false
	case r.dryRun:
		r.reply(op.preview(), nil)
		return false
	case op.id() == 0:
		op.RequestId, op.Status.Reason = r.id, "at an operator's request"
		d.start(op)
	case len(d.rows) == rows:
		r.reply(c.operationStatus(op), nil)
		return false
	}
	d.answers = append(d.answers, answer{r.reply, op})
	return true
}

// preview returns what a dry run shows of an operation.
func (op operation) preview() *sharddpb.Operation {
	status := op.GetStatus()
	shown := &sharddpb.Operation{Kind: status.GetKind(), Space: status.GetSpace(), Shard: status.GetShard(), Plan: status.GetPlan(), Steps: status.GetSteps()}
	if op.kind() == kindMerge {
		shown.Right = status.GetRight()
	}
	return shown
}
