package recovery

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// part is a span that is to be one shard.
type part struct {
	base.Span
	origin
	// epoch is the highest that any survivor has stored for any of it.
	epoch base.Epoch
}

// origin is where a part comes from.
type origin struct {
	fate sharddpb.RecoveredShard_Fate
	// untouched is set if a group goes on as it is. Otherwise the keys are those of source, if any.
	untouched *group
	source    *replica
	// recorded is the layout's shard at the part's start, if it has one.
	recorded *pb.ShardRow
}

// cover divides a space into parts with no hole and no overlap. replicas and rows are the space's.
func cover(groups map[base.GroupID]*group, replicas []*replica, rows []*pb.ShardRow) []part {
	bounds := map[base.Position]bool{"": true}
	for _, r := range replicas {
		bounds[r.stored.Span.Start], bounds[r.stored.Span.End], bounds[r.reach().End] = true, true, true
	}
	for _, row := range rows {
		bounds[base.Position(row.GetStart())], bounds[base.Position(row.GetEnd())] = true, true
	}
	// Nothing changes between one cut and the next.
	cuts := slices.Sorted(maps.Keys(bounds))
	within := func(span base.Span, visit func(cut int)) {
		for i, _ := slices.BinarySearch(cuts, span.Start); i < len(cuts) && span.Contains(cuts[i]); i++ {
			visit(i)
		}
	}
	latest, recorded := make([]*replica, len(cuts)), make([]*pb.ShardRow, len(cuts))
	for _, r := range replicas {
		within(r.stored.Span, func(i int) {
			if latest[i] == nil || r.stored.Newer(latest[i].stored) {
				latest[i] = r
			}
		})
	}
	for _, row := range rows {
		within(base.Span{Start: base.Position(row.GetStart()), End: base.Position(row.GetEnd())}, func(i int) { recorded[i] = row })
	}
	overtaken := map[base.GroupID]bool{}
	for _, r := range replicas {
		within(groups[r.stored.Group].newest.Span, func(i int) {
			overtaken[r.stored.Group] = overtaken[r.stored.Group] || latest[i].stored.Group != r.stored.Group
		})
	}

	var parts []part
	for i, cut := range cuts {
		next := part{Span: base.Span{Start: cut}, origin: origin{fate: sharddpb.RecoveredShard_FATE_EMPTY, recorded: recorded[i]}}
		if i+1 < len(cuts) {
			next.End = cuts[i+1]
		}
		if r := latest[i]; r != nil {
			next.epoch = r.stored.Epoch
			if g := groups[r.stored.Group]; g.steady() && !overtaken[r.stored.Group] {
				first, _ := slices.BinarySearch(cuts, g.newest.Span.Start)
				next.origin = origin{fate: sharddpb.RecoveredShard_FATE_WHOLE, untouched: g, recorded: recorded[first]}
			} else {
				next.source, next.fate = choose(groups, g, cut)
			}
		}
		if last := len(parts) - 1; last >= 0 && parts[last].origin == next.origin {
			parts[last].End, parts[last].epoch = next.End, max(parts[last].epoch, next.epoch)
		} else {
			parts = append(parts, next)
		}
	}
	return parts
}

// choose returns the replica with the latest data at a position, of which g is the last known owner.
func choose(groups map[base.GroupID]*group, g *group, p base.Position) (*replica, sharddpb.RecoveredShard_Fate) {
	source := g.best(p)
	whole := g.whole && source == g.replicas[0] && g.newest.Span.Contains(p)
	// A frozen shard's keys go on in its left neighbour, from the commit in that one's log. A neighbour with no frozen
	// copy beside it reaches them only because it has yet to split them off, and has them as they were then.
	left := groups[base.GroupID(source.GetFrozenFor())]
	if left != nil && left.best(p) == left.replicas[0] && g.frozenOn(left.replicas[0].holder) {
		source, whole = left.replicas[0], whole && left.whole
	}
	if whole {
		return source, sharddpb.RecoveredShard_FATE_WHOLE
	}
	return source, sharddpb.RecoveredShard_FATE_AT_RISK
}

// frozenOn reports whether a survivor has a frozen replica of the group.
func (g *group) frozenOn(holder *pb.Inventory) bool {
	return slices.ContainsFunc(g.replicas, func(r *replica) bool { return r.holder == holder && r.GetFrozenFor() != 0 })
}
