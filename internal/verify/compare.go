package verify

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/snapshot"
)

// agrees reports whether two replicas have the same at the place being compared. Having nothing
// there is a value like any other.
func (r *Replica) agrees(other *Replica) bool {
	return (r.row == nil) == (other.row == nil) && r.row.GetDigest() == other.row.GetDigest() && r.row.GetRevision() == other.row.GetRevision()
}

// Compare walks all of a shard's replicas in step, counts the keys, and leaves each of them with
// its verdict. One that cannot be read still counts towards the size of a majority.
func Compare(space base.Space, all []*Replica, keys *atomic.Uint64) {
	for heard := make([]*Replica, 0, len(all)); ; heard = heard[:0] {
		var place *pb.DigestRow
		for _, r := range all {
			if row := r.peek(); row != nil && (place == nil || snapshot.CompareRows(row, place) < 0) {
				place = row
			}
		}
		if place == nil {
			return
		}
		for _, r := range all {
			r.row = nil
			if len(r.rows) > 0 && snapshot.CompareRows(r.rows[0], place) == 0 {
				r.row, r.rows = r.rows[0], r.rows[1:]
			}
			if r.failure == nil {
				heard = append(heard, r)
			}
		}
		if slices.ContainsFunc(heard, func(r *Replica) bool { return !r.agrees(heard[0]) }) {
			blame(space, place, heard, len(all)/2+1)
		}
		if place.GetKind() == pb.DigestRow_KIND_KEY {
			keys.Add(1)
		}
	}
}

// blame records a difference against the replicas outside the majority or, with none, against all.
func blame(space base.Space, place *pb.DigestRow, heard []*Replica, majority int) {
	those := func(r *Replica, agree bool) []*Replica {
		return slices.DeleteFunc(slices.Clone(heard), func(other *Replica) bool { return r.agrees(other) != agree })
	}
	right := slices.IndexFunc(heard, func(r *Replica) bool { return len(those(r, true)) >= majority })
	for _, r := range heard {
		if r.first != nil || right >= 0 && r.agrees(heard[right]) {
			continue
		}
		r.first = &sharddpb.ReplicaVerdict{Node: r.name}
		if right >= 0 {
			r.first.Verdict, r.first.Detail = sharddpb.ReplicaVerdict_VERDICT_DIFFERS, r.contrast(place, those(heard[right], true))
		} else {
			other := those(r, false)[0]
			r.first.Verdict = sharddpb.ReplicaVerdict_VERDICT_DISPUTED
			r.first.Detail = r.contrast(place, those(other, true)) + "; there is no majority to say which is right"
		}
		if position := base.Position(place.GetName()); place.GetKind() == pb.DigestRow_KIND_KEY {
			if !space.Hashed || len(position) >= base.HashBytes {
				position = base.Position(space.Key(position))
			}
			r.first.Key = append([]byte{}, position...) // Never nil, since the empty key is a key.
		}
	}
}

// contrast says how r differs from others, which agree with each other.
func (r *Replica) contrast(place *pb.DigestRow, others []*Replica) string {
	var nodes []string
	for _, other := range others {
		nodes = append(nodes, other.name)
	}
	there, other, subject := strings.Join(nodes, ", "), others[0], snapshot.DescribeRow(place)
	switch {
	case place.GetKind() == pb.DigestRow_KIND_STATE:
		return fmt.Sprintf("the shard's state is {%v}, and on %s it is {%v}", r.state, there, other.state)
	case r.row == nil:
		return fmt.Sprintf("%s is missing, and is present on %s", subject, there)
	case other.row == nil:
		return fmt.Sprintf("%s is present, and is missing on %s", subject, there)
	case r.row.GetDigest() != other.row.GetDigest():
		return fmt.Sprintf("%s has other contents than on %s", subject, there)
	default:
		return fmt.Sprintf("%s has revision %d, and %d on %s", subject, r.row.GetRevision(), other.row.GetRevision(), there)
	}
}
