package sim

import (
	"errors"
	"io"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/snapshot"
)

// archive is a backup of the space, made a step at a time. It counts as a read of every key.
type archive struct {
	*world
	saved *sharddpb.SavedSpace
	// data has all of each part in one batch.
	data     map[*sharddpb.Part]*sharddpb.Batch
	from     base.Position
	finished bool
	// firstRead is the read of the first key, which those of the others follow.
	firstRead callID

	// export has begun in this life of this node, if life is not nil.
	export host.Export
	node   *node
	life   *life
}

func (w *world) newArchive(c *shardctl.Controller) *archive {
	list, why := c.ListBlueprints(&sharddpb.ListBlueprintsRequest{Space: spaceName})
	if why != nil {
		w.fail("cannot begin a backup: %v", why)
	}
	a := &archive{
		world: w, saved: &sharddpb.SavedSpace{Blueprint: list.GetBlueprints()[0]},
		data: map[*sharddpb.Part]*sharddpb.Batch{}, firstRead: callID(len(w.history.calls)),
	}
	for i := range w.keys {
		w.clients[0].begin(opCount, keyName(i))
	}
	return a
}

// answers reports whether do would run an event at once.
func (n *node) answers() bool { return n.life != nil && n.life.pauses == 0 }

func (a *archive) space() base.Space { return wire.SpaceOf(a.saved.GetBlueprint().GetSpace()) }

// advance asks some node to begin the next part, or looks whether it is ready.
func (a *archive) advance() {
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
			a.addPart(view)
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

func (a *archive) addPart(view *snapshot.Source) {
	if base.Position(view.State().GetShard().GetStart()) < a.from {
		a.reach(backupResumed)
	}
	extent, batch := a.readAll(view, a.from)
	a.must(wire.CheckBatch(batch, a.space(), extent))
	part := &sharddpb.Part{Extent: extent}
	a.saved.Parts, a.data[part] = append(a.saved.Parts, part), batch

	span := base.Span{Start: a.from, End: base.Position(extent.GetEnd())}
	for i := range a.keys {
		if span.Contains(a.space().Position(keyName(i))) {
			a.clients[0].finish(a.firstRead+callID(i), a.countOf(batch, keyName(i)), nil)
		}
	}
	a.from, a.finished = span.End, span.End == ""
	if a.finished {
		a.reach(backupFinished)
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
