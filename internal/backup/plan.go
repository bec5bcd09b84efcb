package backup

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Shard is one of the shards that a restore makes.
type Shard struct {
	Space base.Space
	Parts []*sharddpb.Part
	// Revision and Time are the highest in the whole space. A key that was deleted had no higher.
	Revision base.Revision
	Time     base.Time
}

// Plan returns the blueprints to restore spaces with, and their shards in order. Each part gets a
// shard of its own, unless that makes more than one request may ask for: then neighbours share one,
// which the balancer splits again. An FSM's never do, so with too many of those the plan is one that
// the controller refuses.
func Plan(spaces []*sharddpb.SavedSpace) (blueprints []*sharddpb.Blueprint, shards []Shard) {
	for share := 1; ; share *= 2 {
		blueprints, shards = nil, nil
		bytes := 0
		for _, space := range spaces {
			blueprint, own := planSpace(space, share)
			blueprints, shards = append(blueprints, blueprint), append(shards, own...)
			for _, b := range blueprint.GetBoundaries() {
				bytes += len(b.GetPosition())
			}
		}
		if len(shards) <= max(base.MaxInitialShards, len(spaces)) && bytes <= base.MaxBoundaryBytes || share > math.MaxInt32/2 {
			return blueprints, shards
		}
	}
}

func planSpace(space *sharddpb.SavedSpace, share int) (*sharddpb.Blueprint, []Shard) {
	blueprint := cmp.Or(proto.CloneOf(space.GetBlueprint()), new(sharddpb.Blueprint))
	blueprint.Schemas = schemasOf(space.GetParts())
	fixed := map[string]bool{}
	for _, b := range blueprint.GetBoundaries() {
		fixed[string(b.GetPosition())] = b.GetFixed()
	}
	shard := Shard{Space: wire.SpaceOf(blueprint.GetSpace())}
	for _, part := range space.GetParts() {
		shard.Revision = max(shard.Revision, base.Revision(part.GetExtent().GetRevision()))
		shard.Time = max(shard.Time, base.Time(part.GetExtent().GetTime()))
		// The machine may have been upgraded while the backup was made.
		blueprint.Version = max(blueprint.GetVersion(), part.GetExtent().GetVersion())
	}
	if shard.Space.FSM {
		share = 1
	}
	var shards []Shard
	blueprint.Boundaries = nil
	for shard.Parts = range slices.Chunk(space.GetParts(), share) {
		if start := shard.Parts[0].GetExtent().GetStart(); len(shards) > 0 {
			blueprint.Boundaries = append(blueprint.Boundaries, &sharddpb.Boundary{Position: start, Fixed: fixed[string(start)]})
		}
		shards = append(shards, shard)
	}
	return blueprint, shards
}
