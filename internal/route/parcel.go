package route

import (
	"encoding/binary"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// The most that packing adds to a section, and to each call in it.
const (
	sectionOverhead = len(base.ClientID{}) + binary.MaxVarintLen64
	callOverhead    = binary.MaxVarintLen64 + 8 + 4*binary.MaxVarintLen32
)

// parcel is one attempt at some calls, from when it is sent until its fate is known or given up on.
type parcel struct {
	id       uint64
	pipeline *pipeline
	node     *node
	round    int
	sent     time.Duration
	bytes    int
	// calls is in the section's order, with nil for those that have left.
	calls []*Call
	// traced is set if any of them belongs to a trace.
	traced bool
}

// send makes one parcel from the front of pipe's queue.
func (r *Router) send(pipe *pipeline, n *node) {
	p, message := r.newParcel(pipe, n)
	switch first := pipe.queue.head; {
	case pipe.kind == watches:
		message.Watch = r.packWatch(p)
	case first.Request.Kind == Command:
		message.Commands = r.packCommands(p)
	case first.Request.Kind == Query:
		message.Read, message.Queries = first.Request.Read, r.packQueries(p)
	default:
		r.fill(p, func(c *Call) bool { return c == first })
		message.Read, message.Scan = first.Request.Read, first.Request.AskPage(pipe.shard.Space, r.opts.PageKeys)
	}
	if p.traced {
		message.Traces = p.packTraces()
	}
	r.launch(p, message)
}

func (p *parcel) packTraces() (packed []byte) {
	for i, c := range p.calls {
		if c.Request.Trace != nil {
			packed = wire.AppendCallTrace(packed, i, c.Request.Trace)
		}
	}
	return packed
}

func (r *Router) newParcel(pipe *pipeline, n *node) (*parcel, *sharddpb.Parcel) {
	r.lastID++
	return &parcel{id: r.lastID, pipeline: pipe, node: n, round: pipe.round, sent: r.now.Elapsed},
		pipe.shard.message(r.lastID)
}

func (s *shard) message(id uint64) *sharddpb.Parcel {
	return &sharddpb.Parcel{Id: id, Shard: uint64(s.Group), Machine: s.Space.Machine}
}

// launch sends p, and takes its share of the budgets.
func (r *Router) launch(p *parcel, message *sharddpb.Parcel) {
	pipe, n := p.pipeline, p.node
	r.parcels[p.id] = p
	pipe.parcels++
	pipe.bytes += p.bytes
	if n.parcels == 0 {
		n.quietSince = r.now.Elapsed
	}
	n.parcels++
	n.bytes += p.bytes
	r.out.Sends = append(r.out.Sends, Send{Node: n.id, Parcel: message})
}

// fill moves to p as many of its pipeline's calls as fit, of those that belong together.
func (r *Router) fill(p *parcel, belongs func(*Call) bool) {
	q := &p.pipeline.queue
	count, size := 0, sectionOverhead
	for c := q.head; c != nil && count < min(r.opts.ParcelCalls, base.MaxParcelCalls); c = c.next {
		if !belongs(c) {
			continue
		}
		more := callOverhead + len(c.Request.Operation) + len(c.Request.Key) + len(c.Request.Argument) + len(c.Request.IdempotencyKey)
		if c.Request.Trace != nil {
			more, p.traced = more+wire.CallTraceBytes(c.Request.Trace), true
		}
		if count > 0 && size+more > min(r.opts.ParcelBytes, base.MaxParcelBytes) {
			break
		}
		count, size = count+1, size+more
	}
	p.calls, p.bytes = make([]*Call, 0, count), size
	for c := q.head; len(p.calls) < count; {
		next := c.next
		if belongs(c) {
			p.take(c)
		}
		c = next
	}
}

// take moves c from the pipeline's queue to p.
func (p *parcel) take(c *Call) {
	p.pipeline.queue.remove(c)
	c.parcel, c.slot = p, len(p.calls)
	p.calls = append(p.calls, c)
}

// packCommands packs commands of one session: that of the first in the queue.
func (r *Router) packCommands(p *parcel) []byte {
	s := p.pipeline.shard
	if s.session == nil {
		s.session = newSession(r.opts.Rand)
	}
	sessionOf := func(c *Call) *session {
		if c.session == nil {
			return s.session
		}
		return c.session
	}
	chosen := sessionOf(p.pipeline.queue.head)
	r.fill(p, func(c *Call) bool { return sessionOf(c) == chosen })

	section := wire.BeginSection(make([]byte, 0, p.bytes), chosen.id, chosen.lowWater())
	for _, c := range p.calls {
		if c.session == nil {
			chosen.bind(c)
			c.birth = r.now.Wall.Add(s.skew)
		}
		c.sentTo = s.Space.ID
		section = wire.AppendIdempotentCall(section, c.seq, c.birth, c.Request.Operation, c.Request.Key, c.Request.Argument, c.Request.IdempotencyKey)
	}
	return section
}

func (r *Router) packQueries(p *parcel) []byte {
	r.fill(p, func(c *Call) bool { return c.Request.Kind == Query })
	section := wire.BeginSection(make([]byte, 0, p.bytes), base.ClientID{}, 0)
	for _, c := range p.calls {
		section = wire.AppendCall(section, 0, 0, c.Request.Operation, c.Request.Key, c.Request.Argument)
	}
	return section
}

// land gives p's share of the budgets back. Its calls are still in it.
func (r *Router) land(p *parcel) {
	delete(r.parcels, p.id)
	p.pipeline.parcels--
	p.pipeline.bytes -= p.bytes
	p.node.parcels--
	p.node.bytes -= p.bytes
	r.schedule(p.pipeline)
}

// retry queues the calls that are left in p ahead of newer ones, in their order.
func (r *Router) retry(p *parcel) {
	for i := len(p.calls) - 1; i >= 0; i-- {
		if c := p.calls[i]; c != nil {
			c.detach()
			r.place(c, (*queue).pushFront)
		}
	}
}

// failed records why p's calls were not served. It reports whether that is news to the pipeline, which
// must then choose what to try next.
func (p *parcel) failed(cause error) bool {
	for _, c := range p.calls {
		if c != nil {
			c.cause = cause
		}
	}
	pipe := p.pipeline
	if pipe.shard.retired || p.round != pipe.round {
		return false
	}
	pipe.round++
	pipe.queue.cause = cause
	return true
}

func (p *parcel) mayHaveRun() {
	for _, c := range p.calls {
		if c != nil {
			c.mayHaveRun()
		}
	}
}

// bounce retries p's calls on another node.
func (r *Router) bounce(p *parcel, cause error, hint base.NodeID) {
	if p.failed(cause) {
		r.redirect(p.pipeline, p.node.id, hint)
	}
	r.retry(p)
}
