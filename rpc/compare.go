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

// witness is one replica in a comparison. It holds one page at a time.
type witness struct {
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
func (w *witness) peek() *pb.DigestRow {
	for len(w.rows) == 0 {
		if w.state != nil || w.failure != nil {
			return nil
		}
		page, err := w.pages.next()
		w.rows, w.state, w.failure = page.GetRows(), page.GetState(), err
	}
	return w.rows[0]
}

func (w *witness) verdict() *sharddpb.ReplicaVerdict {
	switch {
	case w.first != nil:
		return w.first
	case w.failure != nil:
		return &sharddpb.ReplicaVerdict{Node: w.node, Verdict: sharddpb.ReplicaVerdict_VERDICT_UNCHECKED, Detail: text(w.failure.Error())}
	default:
		return &sharddpb.ReplicaVerdict{Node: w.node, Verdict: sharddpb.ReplicaVerdict_VERDICT_SAME}
	}
}

// agrees reports whether two replicas have the same at the place being compared. Having nothing
// there is a value like any other.
func (w *witness) agrees(other *witness) bool {
	return (w.row == nil) == (other.row == nil) && w.row.GetDigest() == other.row.GetDigest() && w.row.GetRevision() == other.row.GetRevision()
}

func comparePlaces(a, b *pb.DigestRow) int {
	return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), bytes.Compare(a.GetName(), b.GetName()))
}

// compare walks all of a shard's replicas in step, counts the keys, and leaves each witness with
// its verdict. One that cannot be read still counts towards the size of a majority.
func compare(space base.Space, all []*witness, keys *atomic.Uint64) {
	for heard := make([]*witness, 0, len(all)); ; heard = heard[:0] {
		var place *pb.DigestRow
		for _, w := range all {
			if row := w.peek(); row != nil && (place == nil || comparePlaces(row, place) < 0) {
				place = row
			}
		}
		if place == nil {
			return
		}
		for _, w := range all {
			if w.row = nil; len(w.rows) > 0 && comparePlaces(w.rows[0], place) == 0 {
				w.row, w.rows = w.rows[0], w.rows[1:]
			}
			if w.failure == nil {
				heard = append(heard, w)
			}
		}
		if slices.ContainsFunc(heard, func(w *witness) bool { return !w.agrees(heard[0]) }) {
			blame(space, place, heard, len(all)/2+1)
		}
		if place.GetKind() == pb.DigestRow_KIND_KEY {
			keys.Add(1)
		}
	}
}

// blame records a difference against the replicas outside the majority or, with none, against all.
func blame(space base.Space, place *pb.DigestRow, heard []*witness, majority int) {
	those := func(w *witness, agree bool) []*witness {
		return slices.DeleteFunc(slices.Clone(heard), func(other *witness) bool { return w.agrees(other) != agree })
	}
	right := slices.IndexFunc(heard, func(w *witness) bool { return len(those(w, true)) >= majority })
	for _, w := range heard {
		if w.first != nil || right >= 0 && w.agrees(heard[right]) {
			continue
		}
		w.first = &sharddpb.ReplicaVerdict{Node: w.node}
		if right >= 0 {
			w.first.Verdict, w.first.Detail = sharddpb.ReplicaVerdict_VERDICT_DIFFERS, w.contrast(place, those(heard[right], true))
		} else {
			other := those(w, false)[0]
			w.first.Verdict = sharddpb.ReplicaVerdict_VERDICT_DISPUTED
			w.first.Detail = w.contrast(place, those(other, true)) + "; there is no majority to say which is right"
		}
		if position := base.Position(place.GetName()); place.GetKind() == pb.DigestRow_KIND_KEY {
			if !space.Hashed || len(position) >= base.HashBytes {
				position = base.Position(space.Key(position))
			}
			w.first.Key = append([]byte{}, position...) // Never nil, since the empty key is a key.
		}
	}
}

// contrast says how w differs from others, which agree with each other.
func (w *witness) contrast(place *pb.DigestRow, others []*witness) string {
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
		return fmt.Sprintf("the shard's state is {%v}, and on %s it is {%v}", w.state, there, other.state)
	case w.row == nil:
		return fmt.Sprintf("%s is missing, and is present on %s", subject, there)
	case other.row == nil:
		return fmt.Sprintf("%s is present, and is missing on %s", subject, there)
	case w.row.GetDigest() != other.row.GetDigest():
		return fmt.Sprintf("%s has other contents than on %s", subject, there)
	default:
		return fmt.Sprintf("%s has revision %d, and %d on %s", subject, w.row.GetRevision(), other.row.GetRevision(), there)
	}
}
