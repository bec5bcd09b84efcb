package shardctl

import (
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Host is what a Controller needs from its node.
type Host interface {
	// Send passes a note to a node, which may be this one. It is never delivered inside Send.
	Send(to base.NodeID, note *pb.Note)
	// Submit passes a parcel to this node's replica of the controller. reply is called once,
	// perhaps inside Submit, and the next Flush acts on it.
	Submit(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt))
	// Live reports whether a node was heard within an election timeout. This node is live.
	Live(node base.NodeID) bool
	// Leaving reports whether a node is shutting down.
	Leaving(node base.NodeID) bool
	// Changed says that the copy of the layout took a newer descriptor, or that the shard is gone:
	// merged away, or dropped with its space. It is called inside Flush and Receive.
	Changed(d base.Descriptor, gone bool)
}

// Options are a Controller's settings.
type Options struct {
	Self    *sharddpb.Node
	Cluster base.ClusterID
	// Tick is the time between calls of Controller.Tick.
	Tick          time.Duration
	ElectionTicks int
	Rand          *rand.Rand
	Logger        *slog.Logger
	Balancing     Balancing
}

// tick counts calls of Tick. Waits are measured in it, so a clock that jumps ends none early.
type tick int64

const (
	// repeatTicks is how often a note is repeated until it has had its effect.
	repeatTicks tick = 3
	// maxRounds bounds the work of one Flush when the replica answers inside Submit.
	maxRounds = 8
)

// Controller is one node's part of the controller. It is not safe for concurrent use.
type Controller struct {
	opts Options
	host Host
	self base.NodeID

	now   base.Time
	ticks tick
	// dirty says that Flush has something to look at.
	dirty bool

	layout       *layout
	feed         feed
	writer       writer
	peers        peers
	registration registration
	readiness    readiness
	// lead is nil unless this node leads the controller's group.
	lead *leadership
}

// New returns a Controller whose copy of the layout is empty.
func New(opts Options, host Host) *Controller {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	opts.Balancing = opts.Balancing.withDefaults()
	c := &Controller{opts: opts, host: host, self: idOf(opts.Self), layout: newLayout()}
	c.peers = peers{byID: map[base.NodeID]*peer{}, conditions: map[base.NodeID]condition{}}
	binary.LittleEndian.PutUint64(c.writer.client[:8], opts.Rand.Uint64())
	binary.LittleEndian.PutUint64(c.writer.client[8:], opts.Rand.Uint64())
	return c
}

// Tick advances the Controller's timers.
func (c *Controller) Tick() {
	c.ticks++
	c.readiness.tick(c.layout, ClusterVersionOf(c.opts.Self), c.ticks)
	c.dirty = true
}

// Flush acts on all that happened since the last one. It costs nothing if nothing did.
func (c *Controller) Flush(now base.Time) {
	c.now = now
	for round := 0; c.dirty && round < maxRounds; round++ {
		c.dirty = false
		c.finishWrite()
		c.finishQuery()
		c.startQuery()
		c.register()
		if c.Serving() && c.writer.ready(c.ticks) {
			c.decide()
		}
	}
}

// SetReplica tells of this node's replica of the controller. applied is zero if it has none, and
// leadingTerm is zero unless it leads and has applied its no-op.
func (c *Controller) SetReplica(applied base.Index, leadingTerm base.Term) {
	if applied == c.feed.applied && leadingTerm == c.leadingTerm() {
		return
	}
	c.feed.applied, c.feed.stale, c.dirty = applied, true, true
	if leadingTerm == c.leadingTerm() {
		return
	}
	former := c.lead
	c.lead = nil
	if leadingTerm != 0 {
		c.lead = newLeadership(leadingTerm, c.ticks)
	}
	if former != nil {
		for _, r := range former.requests {
			r.reply(nil, c.notLeader())
		}
	}
}

// Receive takes a note from a node. It ignores those that are not the controller's.
func (c *Controller) Receive(from base.NodeID, note *pb.Note) {
	switch body := note.GetBody().(type) {
	case *pb.Note_Beat:
		c.receiveBeat(from, body.Beat)
	case *pb.Note_Register:
		c.receiveRegister(from, body.Register)
	case *pb.Note_Reports:
		c.receiveReports(from, body.Reports)
	case *pb.Note_Measured:
		c.receiveMeasured(body.Measured)
	case *pb.Note_LayoutWanted:
		c.serveChanges(from, body.LayoutWanted.GetSince())
	case *pb.Note_LayoutChanges:
		c.receiveChanges(from, body.LayoutChanges)
	}
}

// Serving reports whether this node leads the controller and its copy of the layout is current.
func (c *Controller) Serving() bool { return c.lead != nil && c.lead.current }

func (c *Controller) leadingTerm() base.Term {
	if c.lead == nil {
		return 0
	}
	return c.lead.term
}

// timeouts returns the length of n election timeouts.
func (c *Controller) timeouts(n int) tick { return tick(n * c.opts.ElectionTicks) }

// ticksIn returns the fewest ticks that last for d.
func (c *Controller) ticksIn(d time.Duration) tick { return tick((d + c.opts.Tick - 1) / c.opts.Tick) }

func (c *Controller) duration(t tick) time.Duration { return time.Duration(t) * c.opts.Tick }
