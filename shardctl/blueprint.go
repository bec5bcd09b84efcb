package shardctl

import (
	"bytes"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// ListBlueprints describes users' spaces for a backup, by name.
func (r *reporter) ListBlueprints(req *sharddpb.ListBlueprintsRequest) (*sharddpb.ListBlueprintsResponse, *refusal.Error) {
	spaces, refused := r.layout.findSpaces(req.GetSpace())
	if refused != nil {
		return nil, refused
	}
	list := &sharddpb.ListBlueprintsResponse{Cluster: r.view.clusterID.String()}
	for _, in := range spaces {
		row := proto.CloneOf(in.row)
		b := &sharddpb.Blueprint{
			Space: row.GetSpace(), Replicas: uint32(in.wantedReplicas()),
			SplitBytes: row.SplitBytes, MergeBytes: row.MergeBytes, SplitRate: row.SplitRate,
		}
		for s := range in.from("") {
			if s.Span.Start != "" {
				b.Boundaries = append(b.Boundaries, &sharddpb.Boundary{Position: []byte(s.Span.Start), Fixed: s.fixedStart})
			}
		}
		list.Blueprints = append(list.Blueprints, b)
	}
	return list, nil
}

// maxRestoredSpaces keeps a restore's rows within one write, beside those of the most shards.
const maxRestoredSpaces = 1024

// checkBlueprints returns how many shards they call for, if no cluster would refuse them.
func checkBlueprints(blueprints []*sharddpb.Blueprint) (shards int, refused *refusal.Error) {
	if len(blueprints) > maxRestoredSpaces {
		return 0, refusal.New(refusal.Invalid, "a restore makes up to %d spaces, not %d; restore them one by one", maxRestoredSpaces, len(blueprints))
	}
	seen, size := map[string]bool{}, 0
	for _, b := range blueprints {
		name := b.GetSpace().GetName()
		if refused := checkSpaceName(name); refused != nil {
			return 0, refused
		}
		if seen[name] {
			return 0, refusal.New(refusal.Invalid, "space %q is given twice", name)
		}
		seen[name], shards = true, shards+len(b.GetBoundaries())+1
		var last []byte
		for _, bound := range b.GetBoundaries() {
			at := bound.GetPosition()
			if bytes.Compare(at, last) <= 0 || len(at) > base.HashBytes+base.MaxKeyBytes || b.GetSpace().GetHashed() && len(at) < base.HashBytes {
				return 0, refusal.New(refusal.Invalid, "boundary %s of space %q is out of order, or is no position", quote(at), name)
			}
			last, size = at, size+len(at)
		}
	}
	if shards == 0 || shards > base.MaxInitialShards || size > base.MaxBoundaryBytes {
		return 0, refusal.New(refusal.Invalid, "a restore makes from 1 to %d shards with up to %d bytes of boundaries, not %d with %d; restore the spaces one by one",
			base.MaxInitialShards, base.MaxBoundaryBytes, shards, size)
	}
	return shards, nil
}
