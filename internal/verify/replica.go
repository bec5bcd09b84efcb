package verify

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Pages is the digests of one replica, on this node or another. Whoever opens it closes it.
type Pages struct {
	// Next returns the next page. The last page holds the shard's state.
	Next  func() (*pb.DigestPage, error)
	Close func()
}

// Replica is one party to a comparison. It holds one page at a time.
type Replica struct {
	Node base.NodeID
	// name is what the verdicts call the node.
	name  string
	pages Pages
	rows  []*pb.DigestRow
	// state is set once the last page is in, and failure once there can be no more.
	state   *pb.ShardState
	failure error
	// row is what it has at the place being compared, or nil.
	row *pb.DigestRow
	// first is its first difference.
	first *sharddpb.ReplicaVerdict
}

// Replicas returns one for each member of config, in the order of their nodes' names. If they are not going
// to be opened, unread says why, and becomes their verdict.
func Replicas(config base.Config, nameOf func(base.NodeID) string, unread error) []*Replica {
	var all []*Replica
	for _, member := range config.Members() {
		all = append(all, &Replica{Node: member.Node, name: nameOf(member.Node), failure: unread})
	}
	slices.SortFunc(all, func(a, b *Replica) int { return cmp.Compare(a.name, b.name) })
	return all
}

// Open fetches the first page, and returns Err. After a failure it may be called again.
func (r *Replica) Open(open func() (Pages, error)) error {
	r.Close()
	r.pages, r.failure = open()
	r.peek()
	return r.failure
}

// Err returns why the replica cannot be read, or nil.
func (r *Replica) Err() error { return r.failure }

// Close closes the replica's pages, if it has any.
func (r *Replica) Close() {
	if r.pages.Close != nil {
		r.pages.Close()
	}
}

// peek returns the next row, or nil if there is none to be had.
func (r *Replica) peek() *pb.DigestRow {
	for len(r.rows) == 0 {
		if r.state != nil || r.failure != nil {
			return nil
		}
		page, err := r.pages.Next()
		r.rows, r.state, r.failure = page.GetRows(), page.GetState(), err
	}
	return r.rows[0]
}

func (r *Replica) verdict() *sharddpb.ReplicaVerdict {
	switch {
	case r.first != nil:
		return r.first
	case r.failure != nil:
		detail := strings.ToValidUTF8(r.failure.Error(), "\uFFFD")
		return &sharddpb.ReplicaVerdict{Node: r.name, Verdict: sharddpb.ReplicaVerdict_VERDICT_UNCHECKED, Detail: detail}
	default:
		return &sharddpb.ReplicaVerdict{Node: r.name, Verdict: sharddpb.ReplicaVerdict_VERDICT_SAME}
	}
}

// Verdicts returns each replica's verdict, and the shard as the replicas have it. If none was read to its
// end, that is known, which is the shard as the caller has it.
func Verdicts(all []*Replica, known *sharddpb.Descriptor) (verdicts []*sharddpb.ReplicaVerdict, shard *sharddpb.Descriptor) {
	for _, r := range all {
		verdicts = append(verdicts, r.verdict())
		if r.state != nil {
			known = r.state.GetShard()
		}
	}
	return verdicts, known
}
