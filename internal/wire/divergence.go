package wire

import (
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// DescribeDivergence tells an operator where a replica came to differ, and what to do.
func DescribeDivergence(group base.GroupID, d *sharddpb.Divergence) string {
	var where string
	switch d.GetOrigin() {
	case sharddpb.Divergence_ORIGIN_HANDLER:
		where = fmt.Sprintf("at entry %d, in operation %q on key %.256q", d.GetIndex(), d.GetOperation(), d.GetKey())
	case sharddpb.Divergence_ORIGIN_SPLIT:
		where = "before the shard was split from its left neighbour"
	case sharddpb.Divergence_ORIGIN_MERGE:
		where = fmt.Sprintf("in the shard that entry %d merged into this one", d.GetIndex())
	case sharddpb.Divergence_ORIGIN_OPERATOR:
		if !d.GetDisputed() {
			return fmt.Sprintf("it is being rebuilt, to hold the state that was kept on %s", d.GetLeader())
		}
		where = "before a rebuild that did not finish"
	default:
		where = fmt.Sprintf("at or before entry %d, too long ago to name the operation", d.GetIndex())
	}
	if d.GetDisputed() {
		return fmt.Sprintf("its replicas diverged %s, and no majority agrees; %s was leading. Make the machine deterministic, then run `shardctl rebuild %d --from NODE`",
			where, d.GetLeader(), group)
	}
	return fmt.Sprintf("it diverged from the majority %s. Make the machine deterministic, then run `shardctl rebuild %d`", where, group)
}

func describeVerdict(verdict *pb.Verdict) string {
	var parts []string
	for _, odd := range verdict.GetOdd() {
		parts = append(parts, fmt.Sprintf("replica %d parks", odd.GetReplica()))
	}
	switch {
	case verdict.GetDispute() != nil:
		parts = append(parts, "no majority agrees")
	case verdict.GetRebuild():
		parts = append(parts, "parked replicas are rebuilt")
	default:
		parts = append(parts, "a majority agrees")
	}
	return strings.Join(parts, ", ")
}
