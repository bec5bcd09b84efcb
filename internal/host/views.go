package host

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/snapshot"
)

// viewTimeouts is for how many election timeouts a cut's views outlast the latest word of it. They keep old files on disk.
const viewTimeouts = 30

// View names a replica's state as of a hold.
type View struct {
	Cut   base.CutID
	Group base.GroupID
	Index base.Index
}

// cutViews is the views that a node keeps for one cut. They are the host's and not the replicas', so that they outlive
// a move or a merge.
type cutViews struct {
	kept    map[View]*snapshot.Source
	expires int
}

func (h *Host) renewViews(p *cutPart) {
	p.views.expires = h.env.Ticks + viewTimeouts*h.tuning.ElectionTicks
}

// KeepView takes a view that a replica has made, or that TakeView has handed out.
func (h *Host) KeepView(v View, source *snapshot.Source) {
	p := h.cutPart(v.Cut)
	if p.ask.GetStep() == pb.CutAsk_STEP_END || p.views.kept[v] != nil {
		h.env.Out.Jobs = append(h.env.Out.Jobs, &job.Unpin{View: source})
		return
	}
	if p.views.kept == nil {
		p.views.kept = map[View]*snapshot.Source{}
	}
	p.views.kept[v] = source
}

// TakeView hands out a view, which may have been read in part. The caller must give it back to KeepView or close.
func (h *Host) TakeView(v View) (*snapshot.Source, *refusal.Error) {
	views := &h.cutPart(v.Cut).views
	source := views.kept[v]
	if source == nil {
		return nil, refusal.New(refusal.Unavailable, "node %s has no view of shard %d for this backup", h.env.Name, v.Group)
	}
	delete(views.kept, v)
	return source, nil
}

func (h *Host) closeViews(p *cutPart) {
	inOrder := func(a, b View) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Index, b.Index)) }
	for _, v := range slices.SortedFunc(maps.Keys(p.views.kept), inOrder) {
		h.env.Out.Jobs = append(h.env.Out.Jobs, &job.Unpin{View: p.views.kept[v]})
	}
	p.views.kept = nil
}

// expireViews forgets the cuts whose views expire no later than at that tick.
func (h *Host) expireViews(tick int) {
	h.cuts.parts = slices.DeleteFunc(h.cuts.parts, func(p *cutPart) bool {
		if p.views.expires > tick {
			return false
		}
		h.closeViews(p)
		return true
	})
}
