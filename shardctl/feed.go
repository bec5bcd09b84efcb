package shardctl

import (
	"fmt"
	"log/slog"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// transport is the part of a Host that reaches the controller's replica and the other nodes.
type transport interface {
	Send(to base.NodeID, note *pb.Note)
	Submit(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt))
}

// feed brings pages of changes to the copy of the layout: from this node's replica, from its own
// writes and from peers.
type feed struct {
	host   transport
	clock  *observe.Clock
	logger *slog.Logger
	// deliver takes the rows that lead to a whole state, oldest first.
	deliver func(version uint64, rows []layout.Row)

	// A page leaves out rows that its source has since rewritten, so a part of a run of pages is
	// no state that ever was. Rows wait in staged until cursor, the version that pages have
	// reached, is at goal, the highest version that any of their sources had.
	staged       []layout.Row
	cursor, goal uint64

	applied base.Index
	// stale says that the replica may hold rows that no query started so far will return.
	stale    bool
	querying bool
	answer   *sharddpb.Receipt
	// nextQuery and nextPull are the earliest times to ask the replica and a peer.
	nextQuery, nextPull observe.Tick
}

// takePage adds a page if it carries on from the cursor, and reports whether it did.
func (f *feed) takePage(changes *pb.LayoutChanges) (bool, error) {
	if changes.GetSince() > f.cursor || changes.GetVersion() <= f.cursor {
		return false, nil
	}
	staged := f.staged
	for _, encoded := range changes.GetRows() {
		r, err := layout.DecodeRow(encoded)
		if err != nil {
			return false, fmt.Errorf("a row after version %d: %w", changes.GetSince(), err)
		}
		if r.GetVersion() > f.cursor {
			staged = append(staged, r)
		}
	}
	f.staged, f.cursor, f.goal = staged, changes.GetVersion(), max(f.goal, changes.GetLatest())
	if f.cursor >= f.goal {
		f.staged = nil
		f.deliver(f.cursor, staged)
	}
	return true, nil
}

// startQuery asks this node's replica for the next page, if it may have one.
func (f *feed) startQuery() {
	if !f.stale || f.querying || f.applied == 0 || f.clock.Ticks < f.nextQuery {
		return
	}
	f.stale, f.querying = false, true
	parcel := &sharddpb.Parcel{
		Shard: uint64(base.ControllerGroup), Machine: layout.MachineName,
		Read: sharddpb.Read_READ_STALE, Queries: layout.AskForChanges(f.cursor),
	}
	f.host.Submit(parcel, func(receipt *sharddpb.Receipt) { f.answer = receipt })
}

func (f *feed) answered() bool { return f.answer != nil }

// finishQuery takes the replica's answer, if it has come. It reports whether that has shown the copy to
// hold all that the replica has applied.
func (f *feed) finishQuery() (caughtUp bool) {
	if !f.answered() {
		return false
	}
	changes, err := layout.ChangesIn(f.answer)
	f.answer, f.querying = nil, false
	if err == nil {
		_, err = f.takePage(changes)
	}
	switch {
	case err != nil:
		f.logger.Debug("cannot read the layout from this node's replica", "error", err)
		f.stale, f.nextQuery = true, f.clock.Ticks+1
	case f.cursor < changes.GetLatest():
		f.stale = true
	}
	return !f.stale && f.cursor >= f.goal
}

// pull asks a peer that is ahead for a page, unless one may still be on its way.
func (f *feed) pull(from base.NodeID, theirs uint64) {
	if theirs > f.cursor && f.clock.Ticks >= f.nextPull {
		f.nextPull = f.clock.Ticks + repeatTicks
		f.host.Send(from, &pb.Note{Body: &pb.Note_LayoutWanted{LayoutWanted: &pb.LayoutWanted{Since: f.cursor}}})
	}
}

// receivePage takes a page from a peer, and asks for the next.
func (f *feed) receivePage(from base.NodeID, changes *pb.LayoutChanges) error {
	taken, err := f.takePage(changes)
	if taken {
		f.nextPull = 0
		f.pull(from, changes.GetLatest())
	}
	return err
}
