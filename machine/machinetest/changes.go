package machinetest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/feed"
	"github.com/shardd/shardd/internal/feed/batches"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/sim"
	"github.com/shardd/shardd/machine"
)

// pageBytes is a real node's.
const pageBytes = 256 << 10

// lastHistory numbers the spaces in memory, so that none takes another's cursors.
var lastHistory atomic.Uint64

// Changes reads the space's changes, as [machine.Feed] describes. It needs [Options.KeepChanges].
func (s *Space) Changes(ctx context.Context, req machine.ChangesRequest) iter.Seq2[machine.Batch, error] {
	all := batches.Read(ctx, memoryLoop{s.memory}, func() *feed.Reader { return feed.NewReader(memoryCalls{s.memory}, s.name, req) })
	return adviseKeeping(s.memory.spaces, s.name, all)
}

// Changes reads the changes of the cluster's one space, through every fault. It needs [Options.KeepChanges]. A feed that
// follows keeps the seed's run going until its loop ends or ctx is cancelled.
func (c *Cluster) Changes(ctx context.Context, req machine.ChangesRequest) iter.Seq2[machine.Batch, error] {
	return (&ClusterSpace{c, c.onlySpace()}).Changes(ctx, req)
}

// Changes is [Cluster.Changes] for this space.
func (s *ClusterSpace) Changes(ctx context.Context, req machine.ChangesRequest) iter.Seq2[machine.Batch, error] {
	all := batches.Read(ctx, clusterLoop{s.cluster}, func() *feed.Reader {
		s.cluster.current()
		return s.cluster.trial.NewReader(s.name, req)
	})
	return adviseKeeping(s.cluster.spaces, s.name, all)
}

// adviseKeeping has the error of a space that keeps no changes say how a test makes it keep them. An FSM's cannot.
func adviseKeeping(spaces []sim.GuestSpace, name string, all iter.Seq2[machine.Batch, error]) iter.Seq2[machine.Batch, error] {
	if slices.ContainsFunc(spaces, func(s sim.GuestSpace) bool { return s.Name == name && s.Machine.FSM() }) {
		return all
	}
	return func(yield func(machine.Batch, error) bool) {
		for batch, err := range all {
			if errors.Is(err, machine.ErrChangesNotKept) {
				err = reworded{err, fmt.Sprintf("space %q keeps no changes: make it with "+
					"machinetest.Options{KeepChanges: time.Hour}.New, or with that value's Simulate", name)}
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

// memoryCalls is a Memory's route.Starter, for whoever holds its lock.
type memoryCalls struct{ *Memory }

func (m memoryCalls) Start(call *route.Call)                 { m.engine.Start(call) }
func (m memoryCalls) Abandon(call *route.Call, reason error) { m.engine.Abandon(call, reason) }

// attemptChanges is attempt for a reader's ask. One that must wait has seen the shard's revision.
func (e *engine) attemptChanges(p *parked, s *shard) bool {
	ask := p.Request.Changes
	answer, err := s.ReadChanges(e.disk.State, ask, e.now, apply.Feeding{Term: base.InitialTerm, PageBytes: pageBytes})
	switch {
	case err != nil:
		e.finish(p.Call, route.Outcome{Err: route.Failed(false, err)})
	case answer.Refused != nil:
		e.finish(p.Call, route.Outcome{Err: route.Failed(false, answer.Refused)})
	case answer.Idle && ask.GetFollow() && p.seen == 0:
		// The revision is stored plus one, so that zero is an ask that has not waited.
		p.seen, p.due = s.Meta().Revision+1, math.MaxInt64
		return false
	default:
		e.finish(p.Call, route.Outcome{Changes: answer.Page})
	}
	return true
}

// wakeReaders lets the asks that wait for a shard go on, if it has changed.
func (e *engine) wakeReaders(s *shard) {
	for _, p := range e.waiting {
		if p.Request.Kind == route.Changes && p.Request.Space == s.Meta().Space.Name && p.seen <= s.Meta().Revision {
			p.due = e.now
		}
	}
}
