package shardctl

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/status"
)

// Host is what a Controller needs from its node.
type Host interface {
	observe.Liveness
	// Send passes a note to a node, which may be this one. It is never delivered inside Send.
	Send(to base.NodeID, note *pb.Note)
	// Submit passes a parcel to this node's replica of the controller. reply is called once,
	// perhaps inside Submit, and the next Flush acts on it.
	Submit(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt))
	// Changed says that the copy of the layout took a newer descriptor, or that the shard is gone:
	// merged away, or dropped with its space. It is called inside Flush and Receive.
	Changed(d base.Descriptor, gone bool)
}

// Balancing tunes what the controller does unasked.
type Balancing = layout.Balancing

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
	// KeptBars is what the node's disk holds about barred calls.
	KeptBars *pb.KeptBars
	// Machines are those of this node's build, against which a backup's schemas are checked.
	Machines definition.Machines
}

const (
	// repeatTicks is how often a note is repeated until it has had its effect.
	repeatTicks observe.Tick = 3
	// maxRounds bounds the work of one Flush when the replica answers inside Submit.
	maxRounds = 8
)

// Controller is one node's part of the controller. It is not safe for concurrent use.
type Controller struct {
	// The reporter answers the requests for status and lists.
	*status.Reporter

	host     Host
	machines definition.Machines
	now      base.Time
	// dirty says that Flush has something to look at.
	dirty bool

	view         *observe.View
	layout       *layout.Layout
	feed         feed
	writer       writer
	registration registration
	bars         barKeeper
	directory    directory
	// lead is nil unless this node leads the controller's group.
	lead *leadership
}

// New returns a Controller whose copy of the layout is empty.
func New(opts Options, host Host) *Controller {
	logger := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	v := observe.NewView(
		observe.Config{Liveness: host, Node: opts.Self, ClusterID: opts.Cluster, Settings: opts.Balancing.WithDefaults(), Logger: logger},
		observe.Clock{Period: opts.Tick, ElectionTicks: opts.ElectionTicks},
	)
	c := &Controller{
		host: host, view: v, layout: v.Layout, dirty: opts.KeptBars.SizeVT() > 0,
		writer: newWriter(host, logger, opts.Rand), registration: registration{View: v, host: host},
		bars: newBarKeeper(v, host, opts.KeptBars), machines: opts.Machines,
	}
	c.feed = feed{host: host, clock: &v.Clock, logger: logger, deliver: c.advanceLayout}
	c.Reporter = status.NewReporter(v, c.operationStatus)
	return c
}

// Tick advances the Controller's timers.
func (c *Controller) Tick() {
	c.view.AdvanceClock()
	c.dirty = true
}

// Flush acts on all that happened since the last one. It costs nothing if nothing did.
func (c *Controller) Flush(now base.Time) {
	c.now = now
	for round := 0; round < maxRounds && (c.dirty || c.feed.answered() || c.writer.answered()); round++ {
		c.dirty = false
		c.finishWrite()
		caughtUp := c.feed.finishQuery()
		if caughtUp && c.lead != nil && !c.Serving() {
			// The query began after the no-op was applied, so it saw every earlier leader's writes.
			c.view.Term.Current = true
			c.lead.balancer.loadChoices(now)
		}
		c.feed.startQuery()
		c.registration.register()
		c.bars.review(now)
		if c.Serving() && c.writer.ready(c.view.Ticks) {
			d := layout.NewDraft(c.layout, now)
			answers := c.lead.decide(d)
			c.writer.start(d, answers)
		}
	}
}

// finishWrite takes the outcome of the write that is out, if that has come, and answers those who wait for it.
func (c *Controller) finishWrite() {
	if !c.writer.answered() {
		return
	}
	w, refused := c.writer.finish(c.now, c.view.Ticks)
	if refused != nil {
		c.feed.stale = true
		for _, a := range w.answers {
			a.reply(nil, refused)
		}
		return
	}
	if _, err := c.feed.takePage(w.changes); err != nil {
		panic("shardctl: the controller cannot read its own write: " + err.Error())
	}
	for _, a := range w.answers {
		a.reply(proto.CloneOf(a.op.GetStatus()), nil)
	}
}

// advanceLayout takes the rows that lead to a whole state, and tells the host and the leader's parts.
func (c *Controller) advanceLayout(version uint64, rows []layout.Row) {
	c.dirty = true
	for _, s := range c.layout.Advance(version, rows) {
		c.host.Changed(s.Descriptor, s.Gone())
		if c.lead != nil && s.Gone() {
			c.lead.forget(s.Group)
		}
	}
	if c.Serving() {
		c.lead.balancer.noteRows(rows)
	}
}

// SetReplica tells of this node's replica of the controller. applied is zero if it has none, and
// leadingTerm is zero unless it leads and has applied its no-op.
func (c *Controller) SetReplica(applied base.Index, leadingTerm base.Term) {
	if applied == c.feed.applied && leadingTerm == c.view.LeadingTerm() {
		return
	}
	c.feed.applied, c.feed.stale, c.dirty = applied, true, true
	if leadingTerm == c.view.LeadingTerm() {
		return
	}
	former := c.lead
	c.lead, c.view.Term = nil, nil
	if leadingTerm != 0 {
		c.view.BeginTerm(leadingTerm)
		c.lead = newLeadership(c.view, c.host.Send, func() { c.dirty = true })
	}
	if former != nil {
		for _, r := range former.requests.waiting {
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
	case *pb.Note_Incidents:
		c.view.Docket.Hear(body.Incidents, c.now)
		c.dirty = true
	case *pb.Note_Reports:
		if c.lead != nil {
			c.lead.receiveReports(from, body.Reports)
		}
	case *pb.Note_Measured:
		if c.lead != nil {
			receiveMeasured(&c.lead.runner, body.Measured)
		}
	case *pb.Note_LayoutWanted:
		if since := body.LayoutWanted.GetSince(); since < c.layout.Version {
			c.host.Send(from, &pb.Note{Body: &pb.Note_LayoutChanges{LayoutChanges: c.layout.Changes(since)}})
		}
	case *pb.Note_LayoutChanges:
		if err := c.feed.receivePage(from, body.LayoutChanges); err != nil {
			c.view.Logger.Warn("cannot read the layout that a peer sent", "peer", c.NodeName(from), "error", err)
		}
	}
}

func (c *Controller) receiveBeat(from base.NodeID, beat *pb.Beat) {
	termChanged, closedChanged := c.view.Peers.Receive(from, beat, c.view.Ticks)
	c.dirty = c.dirty || termChanged || closedChanged && len(c.layout.Closing) > 0
	if from != c.view.Self {
		c.directory.announced = max(c.directory.announced, beat.GetLayoutVersion())
		c.feed.pull(from, beat.GetLayoutVersion())
		c.bars.tell(from, c.now)
	}
}

func (c *Controller) receiveRegister(from base.NodeID, node *sharddpb.Node) {
	if node.GetId() != uint64(from) || node.GetName() == "" {
		return
	}
	c.view.Namesakes.Hear(node)
	if c.lead != nil {
		c.lead.admissions.joining[from], c.dirty = node, true
	}
}

// Serving reports whether this node leads the controller and its copy of the layout is current.
func (c *Controller) Serving() bool { return c.view.Serving() }

// operationStatus returns an operation as users see it. Only the leader knows its progress.
func (c *Controller) operationStatus(op layout.Operation) *sharddpb.Operation {
	if c.lead == nil {
		return proto.CloneOf(op.GetStatus())
	}
	return c.lead.runner.status(op)
}

// Founding returns the first descriptor of the controller's group.
func Founding(founder base.NodeID) base.Descriptor {
	return base.Descriptor{
		Group:  base.ControllerGroup,
		Space:  layout.ControllerSpace(),
		Epoch:  layout.FirstEpoch,
		Config: layout.FirstConfig([]base.NodeID{founder}),
	}
}
