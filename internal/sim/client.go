package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/txn"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

var (
	errNoConnection = errors.New("cannot connect")
	errReset        = errors.New("connection reset")
	errDeadline     = errors.New("deadline exceeded")
)

// client drives a route.Router as package client does. Its streams keep order and repeat nothing,
// but they break, and what was on one may still arrive afterwards.
type client struct {
	*world
	place    int
	wall     wallClock
	router   *route.Router
	effects  route.Effects
	throttle txn.Throttle
	streams  map[base.NodeID]*stream
	// flushDue is set while a Flush is planned, and wake is when the router's alarm will ring.
	flushDue bool
	wake     time.Duration
}

// stream is a connection to one life of a node, or an attempt at one if life is nil.
type stream struct {
	life *life
	// dead is set once it has lost something. Nothing gets through after that.
	dead bool
	// held is the watches and the asks for changes that the node holds for it.
	held []*sharddpb.Parcel
}

func newClient(w *world, place int) *client {
	options := route.DefaultOptions(w.newRand())
	options.Endpoints = len(w.nodes)
	options.MinBackoff, options.MaxBackoff = 10*time.Millisecond, 150*time.Millisecond
	options.Silence, options.MaxSilence = w.electionTimeout(), 4*w.electionTimeout()
	options.LocateTimeout = w.electionTimeout()
	options.ParcelCalls = pick(w.rand, 1, options.ParcelCalls)
	options.ReleaseBytes = 0
	options.PageKeys = pick(w.rand, 1, 3, options.PageKeys)
	return &client{world: w, place: place, wall: w.newClock(), router: route.New(options), streams: map[base.NodeID]*stream{}}
}

// do gives the router an event.
func (c *client) do(event func()) {
	c.router.Tick(route.Clock{Wall: c.wall.at(c.now), Elapsed: c.now})
	event()
	if !c.flushDue {
		c.flushDue = true
		c.after(0, c.flush)
	}
}

func (c *client) flush() {
	c.flushDue = false
	c.router.Flush(&c.effects)
	for _, send := range c.effects.Sends {
		c.send(send)
	}
	for _, locate := range c.effects.Locates {
		c.locate(locate)
	}
	for _, hangup := range c.effects.Hangups {
		c.reach(clientHungUp)
		c.end(hangup.Node, c.streams[hangup.Node], hangup.Cause)
	}
	for _, call := range c.effects.Finished {
		call.Notify()
	}
	if wake := c.effects.Wake; wake != 0 && (c.wake <= c.now || wake < c.wake) {
		c.wake = wake
		c.after(max(wake-c.now, time.Microsecond), func() { c.do(func() {}) })
	}
}

func (c *client) reaches(n *node) bool { return !c.cut(c.place, n.place) && !c.cut(n.place, c.place) }

func (c *client) send(send route.Send) {
	n, s := c.nodes[c.placeOf(send.Node)], c.streams[send.Node]
	if s == nil {
		s = &stream{}
		c.streams[send.Node] = s
		if n.id == send.Node && c.reaches(n) {
			s.life = n.life
		}
		if s.life == nil && c.reaches(n) && (n.refusing || n.life != nil) {
			c.after(c.about(c.latency), func() { c.end(send.Node, s, errNoConnection) })
		}
	}
	if s.life == nil || !c.carries(send.Node, s, c.place, n.place) {
		return
	}
	// The last release's clients name no call in a watch, and its nodes pass over one that is named.
	if watch := send.Parcel.GetWatch(); watch != nil && !c.calm && c.trial == nil && c.chance(0.25) {
		watch.Operation, watch.Argument, watch.IdempotencyKey, watch.Command = "", nil, nil, false
	}
	data, err := send.Parcel.MarshalVT()
	c.must(err)
	c.mix(data)
	c.after(c.inOrder(c.place, n.place, wire.Bulk), func() {
		if n.life != s.life && (n.refusing || n.life != nil) {
			c.end(send.Node, s, errReset)
		}
		n.do(s.life, func() { c.serve(send.Node, s, data) })
	})
}

// carries reports whether the stream gets one more message through.
func (c *client) carries(id base.NodeID, s *stream, from, to int) bool {
	if !s.dead && (c.cut(from, to) || c.chance(c.network.loss/2)) {
		s.dead = true
		c.after(c.about(c.electionTimeout()), func() { c.end(id, s, errReset) })
	}
	return !s.dead
}

// serve runs on the node.
func (c *client) serve(id base.NodeID, s *stream, data []byte) {
	parcel, from, answered := &sharddpb.Parcel{}, c.placeOf(id), false
	c.must(parcel.UnmarshalVT(data))
	submit := s.life.host.Submit
	vetted, why := s.life.host.Vet(parcel)
	if why != nil {
		if c.nodes[from].build != noMachine && c.trial == nil {
			c.fail("a parcel of the real client was refused: %v", why)
		}
		submit = func(_ wire.Vetted, reply func(*sharddpb.Receipt)) {
			reply(&sharddpb.Receipt{Id: parcel.GetId(), Refusal: why.Refusal})
		}
	}
	submit(vetted, func(receipt *sharddpb.Receipt) {
		if answered {
			c.fail("a parcel got two receipts")
		}
		answered = !receipt.GetHeld()
		s.held = slices.DeleteFunc(s.held, func(p *sharddpb.Parcel) bool { return p == parcel })
		if !answered {
			s.held = append(s.held, parcel)
		}
		c.noteReceipt(id, parcel, receipt)
		if c.carries(id, s, from, c.place) {
			c.after(c.inOrder(from, c.place, wire.Bulk), func() {
				if c.streams[id] == s {
					c.do(func() { c.router.Receipt(receipt) })
				}
			})
		}
	})
}

func (c *client) noteReceipt(id base.NodeID, parcel *sharddpb.Parcel, receipt *sharddpb.Receipt) {
	if why := receipt.GetRefusal(); why != nil {
		c.say("  node %d refuses client %d on shard %d: %s", id, c.place, parcel.GetShard(), why.GetMessage())
		c.reach(refusedWith(why.GetCode()))
	}
	for results := receipt.GetResults(); len(results) > 0; {
		result, rest, err := wire.NextResult(results)
		c.must(err)
		results = rest
		if result.Status == wire.BadBirth {
			c.reach(birthRefused)
		}
	}
}

// reset is the news that a node's process has ended.
func (c *client) reset(id base.NodeID) {
	if s, n := c.streams[id], c.nodes[c.placeOf(id)]; s != nil && c.reaches(n) {
		c.after(c.transit(n.place, c.place), func() { c.end(id, s, errReset) })
	}
}

func (c *client) end(id base.NodeID, s *stream, cause error) {
	if c.streams[id] != s {
		return
	}
	delete(c.streams, id)
	if s != nil && s.life != nil {
		// The node is slow to notice, so for a while it holds a watch beside the one that replaces it.
		c.after(3*c.electionTimeout(), func() {
			if len(s.held) > 0 {
				c.nodes[c.placeOf(id)].do(s.life, s.cancelHeld)
			}
		})
	}
	c.do(func() {
		if s == nil || s.life == nil {
			c.router.Unsent(id, cause)
		} else {
			c.router.Broken(id, cause)
		}
	})
}

// cancelHeld is what a node does once it has noticed the end of a stream.
func (s *stream) cancelHeld() {
	for _, parcel := range slices.Clone(s.held) {
		cancel := &sharddpb.Watch{Key: parcel.GetWatch().GetKey(), Token: parcel.GetWatch().GetToken(), Cancel: true}
		s.life.host.Submit(wire.Vetted{Parcel: &sharddpb.Parcel{Shard: parcel.GetShard(), Machine: parcel.GetMachine(), Watch: cancel}}, func(*sharddpb.Receipt) {})
	}
}

func (c *client) locate(locate route.Locate) {
	n := c.nodes[locate.Endpoint]
	if locate.Node != 0 {
		n = c.byID(locate.Node)
	}
	if n == nil || n.life == nil && n.refusing {
		c.after(c.about(c.latency), func() { c.do(func() { c.router.LocateFailed(locate.ID, errNoConnection) }) })
		return
	}
	if !c.reaches(n) || c.chance(c.network.loss) {
		return
	}
	l := n.life
	c.after(c.transit(c.place, n.place), func() {
		n.do(l, func() {
			answer, why := l.host.Locate(locate.Request)
			c.after(c.transit(n.place, c.place), func() {
				c.do(func() {
					if why != nil {
						c.router.LocateFailed(locate.ID, why)
					} else {
						c.router.Located(locate.ID, answer)
					}
				})
			})
		})
	})
}

// call makes one call, and gives up on it after patience.
func (c *client) call(request route.Request, patience time.Duration, then func(route.Outcome)) {
	_, abandon := c.launch(request, then)
	c.after(patience, func() { abandon(errDeadline) })
}

func (c *client) launch(request route.Request, then func(route.Outcome)) (_ *route.Call, abandon func(cause error)) {
	call, finished := &route.Call{Request: request}, false
	call.Notify = func() {
		if finished {
			c.fail("a call finished twice")
		}
		finished = true
		c.after(0, func() { then(call.Outcome) })
	}
	c.do(func() { c.router.Start(call) })
	return call, func(cause error) {
		if !finished {
			c.do(func() { c.router.Abandon(call, cause) })
		}
	}
}
