package shardctl

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// feed brings pages of changes to the copy of the layout: from this node's replica, from its own
// writes and from peers.
type feed struct {
	// A page leaves out rows that its source has since rewritten, so a part of a run of pages is
	// no state that ever was. Rows wait in staged until cursor, the version that pages have
	// reached, is at goal, the highest version that any of their sources had.
	staged       []row
	cursor, goal uint64

	applied base.Index
	// stale says that the replica may hold rows that no query started so far will return.
	stale    bool
	querying bool
	answer   *sharddpb.Receipt
	// nextQuery and nextPull are the earliest times to ask the replica and a peer.
	nextQuery, nextPull tick
}

// takePage adds a page if it carries on from the cursor, and reports whether it did.
func (c *Controller) takePage(changes *pb.LayoutChanges) (bool, error) {
	f := &c.feed
	if changes.GetSince() > f.cursor || changes.GetVersion() <= f.cursor {
		return false, nil
	}
	staged := f.staged
	for _, encoded := range changes.GetRows() {
		r, err := decodeRow(encoded)
		if err != nil {
			return false, fmt.Errorf("a row after version %d: %t", changes.GetSince(), err)
		}
		if r.GetVersion() > f.cursor {
			staged = append(staged, r)
		}
	}
	f.staged, f.cursor, f.goal = staged, changes.GetVersion(), max(f.goal, changes.GetLatest())
	if f.cursor < f.goal {
		return true, nil
	}
	f.staged, c.dirty = nil, true
	for _, s := range c.layout.advance(f.cursor, staged) {
		c.host.Changed(s.Descriptor, s.gone())
		if c.lead != nil && s.gone() {
			delete(c.lead.trackers, s.Group)
		}
	}
	if c.Serving() {
		c.observe(staged)
	}
	return true, nil
}

func (c *Controller) startQuery() {
	f := &c.feed
	if !f.stale || f.querying || f.applied == 0 || c.ticks < f.nextQuery {
		return
	}
	f.stale, f.querying = false, true
	parcel := &sharddpb.Parcel{Shard: uint64(base.ControllerGroup), Machine: machineName, Read: sharddpb.Read_READ_STALE, Queries: askForChanges(f.cursor)}
	c.host.Submit(parcel, func(receipt *sharddpb.Receipt) { f.answer, c.dirty = receipt, true })
}

func (c *Controller) finishQuery() {
	f := &c.feed
	if f.answer == nil {
		return
	}
	changes, err := changesIn(f.answer)
	f.answer, f.querying = nil, false
	if err == nil {
		_, err = c.takePage(changes)
	}
	switch {
	case err != nil:
		c.opts.Logger.Debug("cannot read the layout from this node's replica", "error", err)
		f.stale, f.nextQuery = true, c.ticks+1
	case f.cursor < changes.GetLatest():
		f.stale = true
	case c.lead != nil && !c.lead.current && !f.stale && f.cursor == c.layout.version:
		// The query began after the no-op was applied, so it saw every earlier leader's writes.
		c.lead.current = true
		c.recallChoices()
	}
}

// askForChanges returns a section with the query for the page after a version. changesIn reads its receipt.
func askForChanges(since uint64) []byte {
	section := wire.BeginSection(nil, base.ClientID{}, 0)
	return wire.AppendCall(section, 0, 0, changesQuery, layoutKey, encode(&pb.LayoutWanted{Since: since}))
}

func changesIn(receipt *sharddpb.Receipt) (*pb.LayoutChanges, error) {
	if refused := receipt.GetRefusal(); refused != nil {
		return nil, fmt.Errorf("refused: %s", refused.GetMessage())
	}
	result, _, err := wire.NextResult(receipt.GetResults())
	if err != nil {
		return nil, err
	}
	if result.Status != wire.OK {
		return nil, fmt.Errorf("status %d: %q", result.Status, result.Value)
	}
	changes := &pb.LayoutChanges{}
	return changes, changes.UnmarshalVT(result.Value)
}

// pull asks a peer that is ahead for a page, unless one may still be on its way.
func (c *Controller) pull(from base.NodeID, theirs uint64) {
	f := &c.feed
	if theirs > f.cursor && c.ticks >= f.nextPull {
		f.nextPull = c.ticks + repeatTicks
		c.host.Send(from, &pb.Note{Body: &pb.Note_LayoutWanted{LayoutWanted: &pb.LayoutWanted{Since: f.cursor}}})
	}
}

func (c *Controller) serveChanges(to base.NodeID, since uint64) {
	if since < c.layout.version {
		c.host.Send(to, &pb.Note{Body: &pb.Note_LayoutChanges{LayoutChanges: c.layout.changes(since)}})
	}
}

func (c *Controller) receiveChanges(from base.NodeID, changes *pb.LayoutChanges) {
	taken, err := c.takePage(changes)
	if err != nil {
		c.opts.Logger.Warn("cannot read the layout that a peer sent", "peer", c.NodeName(from), "error", err)
	}
	if taken {
		c.feed.nextPull = 0
		c.pull(from, changes.GetLatest())
	}
}
