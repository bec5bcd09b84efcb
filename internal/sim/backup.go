package sim

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/snapshot"
)

// archive is a backup, made a step at a time. It counts as a read of every key of its first space, which is the tallies'.
type archive struct {
	*world
	spaces []*sharddpb.SavedSpace
	// data has all of each part in one batch.
	data     map[*sharddpb.Part]*sharddpb.Batch
	finished bool
	// firstRead is the read of the first key, which those of the others follow.
	firstRead callID

	// oneMoment says that it is made by a cut.
	oneMoment bool
	cutting   cutting
	decisions backup.Decisions

	// Otherwise it has got to from. export has begun in this life of this node, if life is not nil.
	from   base.Position
	export host.Export
	node   *node
	life   *life
}

func (w *world) newArchive(c *shardctl.Controller, spaces ...string) *archive {
	a := &archive{world: w, data: map[*sharddpb.Part]*sharddpb.Batch{}, firstRead: callID(len(w.history.calls))}
	for _, name := range spaces {
		list, why := c.ListBlueprints(&sharddpb.ListBlueprintsRequest{Space: name})
		if why != nil {
			w.fail("cannot begin a backup: %v", why)
		}
		a.spaces, a.oneMoment = append(a.spaces, &sharddpb.SavedSpace{Blueprint: list.GetBlueprints()[0]}), list.GetCuts()
	}
	for i := range w.keys {
		w.clients[0].begin(opCount, keyName(i))
	}
	return a
}

// answers reports whether do would run an event at once.
func (n *node) answers() bool { return n.life != nil && n.life.pauses == 0 }

func (a *archive) space() base.Space { return wire.SpaceOf(a.spaces[0].GetBlueprint().GetSpace()) }

// advance asks some node to begin the next part, or looks whether it is ready.
func (a *archive) advance() {
	if a.oneMoment {
		a.advanceCut()
		return
	}
	if a.life == nil {
		a.node = pick(a.rand, a.nodes...)
	}
	n := a.node
	if !n.answers() || a.life != nil && a.life != n.life {
		a.life = nil
		return
	}
	n.do(n.life, func() {
		var why *refusal.Error
		if a.life == nil {
			a.export, why = n.life.host.BeginExport(a.space().ID, a.from)
			if why == nil {
				a.life = n.life
			}
			return
		}
		view, why := n.life.host.TakeExport(a.export)
		if why == nil {
			a.walk(view)
		}
		if why == nil || why.GetCode() != refusal.Busy {
			a.life = nil
		}
	})
}

// readAll closes the view.
func (w *world) readAll(view *snapshot.Source, from base.Position) (*sharddpb.Extent, *sharddpb.Batch) {
	batches, all := view.Batches(from), new(sharddpb.Batch)
	extent := batches.Extent()
	batch, err := batches.Next()
	for ; err == nil; batch, err = batches.Next() {
		proto.Merge(all, batch)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	w.must(errors.Join(err, view.Close()))
	return extent, all
}

// walk adds the next part of a backup that is not of one moment.
func (a *archive) walk(view *snapshot.Source) {
	if base.Position(view.State().GetShard().GetStart()) < a.from {
		a.reach(backupResumed)
	}
	a.from = base.Position(a.addPart(view, a.from).GetEnd())
	a.finished = a.from == "" && !a.oneMoment
	if a.finished {
		a.readKeys()
		a.reach(backupFinished)
	}
}

func (a *archive) addPart(view *snapshot.Source, from base.Position) *sharddpb.Extent {
	space := wire.SpaceOf(view.State().GetShard().GetSpace())
	saved := a.spaces[slices.IndexFunc(a.spaces, func(s *sharddpb.SavedSpace) bool { return s.GetBlueprint().GetSpace().GetName() == space.Name })]
	extent, batch := a.readAll(view, from)
	a.must(wire.CheckBatch(batch, space, extent))
	if a.decisions.Decide(batch) != nil {
		a.oneMoment = true // The cluster's version has risen, and the operator starts again.
	}
	part := &sharddpb.Part{Extent: extent}
	saved.Parts, a.data[part] = append(saved.Parts, part), batch
	return extent
}

// readKeys finishes the archive's reads.
func (a *archive) readKeys() {
	for _, part := range a.spaces[0].GetParts() {
		span := base.Span{Start: base.Position(part.GetExtent().GetStart()), End: base.Position(part.GetExtent().GetEnd())}
		for i := range a.keys {
			if span.Contains(a.space().Position(keyName(i))) {
				a.clients[0].finish(a.firstRead+callID(i), a.countOf(a.data[part], keyName(i)), nil)
			}
		}
	}
}

// countOf returns a key's count, once it has checked that the key's rows go with it.
func (a *archive) countOf(batch *sharddpb.Batch, key string) []byte {
	count, rows := []byte("0"), 0
	for _, k := range batch.GetKeys() {
		for _, field := range k.GetFields() {
			switch {
			case string(k.GetKey()) != key:
			case string(field.GetName()) == "count":
				count = field.GetValue()
			case string(field.GetName()) != "noise":
				rows++
			}
		}
	}
	if n, err := strconv.Atoi(string(count)); err != nil || rows != min(n, maxRows) {
		a.fail("a backup has key %q with count %q and %d rows", key, count, rows)
	}
	return count
}
