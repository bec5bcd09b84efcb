package rpc

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// examinee is one replica in a comparison. It holds one page at a time.
type examinee struct {
	node  string
	pages digests
	rows  []*pb.DigestRow
	// state is set once the last page is in, and failure once there can be no more.
	state   *pb.ShardState
	failure error
	// row is what it has at the place being compared, or nil.
	row *pb.DigestRow
	// first is its first difference.
	first *sharddpb.ReplicaVerdict
}

// peek returns the next row, or nil if there is none to be had.
func (e *examinee) peek() *pb.DigestRow {
	for len(e.rows) == 0 {
		if e.state != nil || e.failure != nil {
			return nil
		}
		page, err := e.pages.next()
		e.rows, e.state, e.failure = page.GetRows(), page.GetState(), err
	}
	return e.rows[0]
}

func (e *examinee) verdict() *sharddpb.ReplicaVerdict {
	switch {
	case e.first != nil:
		return e.first
	case e.failure != nil:
		return &sharddpb.ReplicaVerdict{Node: e.node, Verdict: sharddpb.ReplicaVerdict_VERDICT_UNCHECKED, Detail: text(e.failure.Error())}
	default:
		return &sharddpb.ReplicaVerdict{Node: e.node, Verdict: sharddpb.ReplicaVerdict_VERDICT_SAME}
	}
}

// agrees reports whether two replicas have the same at the place being compared. Having nothing
// there is a value like any other.
func (e *examinee) agrees(other *examinee) bool {
	return (e.row == nil) == (other.row == nil) && e.row.GetDigest() == other.row.GetDigest() && e.row.GetRevision() == other.row.GetRevision()
}

func comparePlaces(a, b *pb.DigestRow) int {
	return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), bytes.Compare(a.GetName(), b.GetName()))
}

// compare walks all of a shard's replicas in step, counts the keys, and leaves each examinee with
// its verdict. One that cannot be read still counts towards the size of a majority.
func compare(space base.Space, all []*examinee, keys *atomic.Uint64) {
	for heard := make([]*examinee, 0, len(all)); ; heard = heard[:0] {
		var place *pb.DigestRow
		for _, e := range all {
			if row := e.peek(); row != nil && (place == nil || comparePlaces(row, place) < 0) {
				place = row
			}
		}
		if place == nil {
			return
		}
		for _, e := range all {
			e.row = nil
			if len(e.rows) > 0 && comparePlaces(e.rows[0], place) == 0 {
				e.row, e.rows = e.rows[0], e.rows[1:]
			}
			if e.failure == nil {
				heard = append(heard, e)
			}
		}
		if slices.ContainsFunc(heard, func(e *examinee) bool { return !e.agrees(heard[0]) }) {
			blame(space, place, heard, len(all)/2+1)
		}
		if place.GetKind() == pb.DigestRow_KIND_KEY {
			keys.Add(1)
		}
	}
}

// blame records a difference against the replicas outside the majority or, with none, against all.
func blame(space base.Space, place *pb.DigestRow, heard []*examinee, majority int) {
	those := func(e *examinee, agree bool) []*examinee {
		return slices.DeleteFunc(slices.Clone(heard), func(other *examinee) bool { return e.agrees(other) != agree })
	}
	right := slices.IndexFunc(heard, func(e *examinee) bool { return len(those(e, true)) >= majority })
	for _, e := range heard {
		if e.first != nil || right >= 0 && e.agrees(heard[right]) {
			continue
		}
		e.first = &sharddpb.ReplicaVerdict{Node: e.node}
		if right >= 0 {
			e.first.Verdict, e.first.Detail = sharddpb.ReplicaVerdict_VERDICT_DIFFERS, e.contrast(place, those(heard[right], true))
		} else {
			other := those(e, false)[0]
			e.first.Verdict = sharddpb.ReplicaVerdict_VERDICT_DISPUTED
			e.first.Detail = e.contrast(place, those(other, true)) + "; there is no majority to say which is right"
		}
		if position := base.Position(place.GetName()); place.GetKind() == pb.DigestRow_KIND_KEY {
			if !space.Hashed || len(position) >= base.HashBytes {
				position = base.Position(space.Key(position))
			}
			e.first.Key = append([]byte{}, position...) // Never nil, since the empty key is a key.
		}
	}
}

// contrast says how e differs from others, which agree with each other.
func (e *examinee) contrast(place *pb.DigestRow, others []*examinee) string {
	var nodes []string
	for _, other := range others {
		nodes = append(nodes, other.node)
	}
	there, other, subject := strings.Join(nodes, ", "), others[0], "the key"
	switch place.GetKind() {
	case pb.DigestRow_KIND_TIMER:
		subject = fmt.Sprintf("the timer stored as %q", place.GetName())
	case pb.DigestRow_KIND_MEMO:
		subject = fmt.Sprintf("the idempotency key stored as %q", place.GetName())
	case pb.DigestRow_KIND_REPLIES:
		subject = fmt.Sprintf("the record of replies to client %x", place.GetName())
	default:
	}
	switch {
	case place.GetKind() == pb.DigestRow_KIND_STATE:
		return fmt.Sprintf("the shard's state is {%v}, and on %s it is {%v}", e.state, there, other.state)
	case e.row == nil:
		return fmt.Sprintf("%s is missing, and is present on %s", subject, there)
	case other.row == nil:
		return fmt.Sprintf("%s is present, and is missing on %s", subject, there)
	case e.row.GetDigest() != other.row.GetDigest():
		return fmt.Sprintf("%s has other contents than on %s", subject, there)
	default:
		return fmt.Sprintf("%s has revision %d, and %d on %s", subject, e.row.GetRevision(), other.row.GetRevision(), there)
	}
}
