package apply

import (
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// Divergent reports whether a verdict has gone against this replica's state.
func (m Meta) Divergent() bool { return m.Divergence != nil && !m.Disputed() }

// Disputed reports whether the last verdict was that no majority agrees.
func (m Meta) Disputed() bool { return m.Divergence.GetDisputed() }

// judge applies a verdict's entry on the replica self. A verdict names the replicas whose digests differ from the
// majority's, so it is the one entry that is meant to leave replicas in different states.
func (s *Shard) judge(entry raft.Entry, verdict *pb.Verdict, self base.ReplicaID) {
	s.meta.Divergence = verdict.GetDispute()
	for _, odd := range verdict.GetOdd() {
		if base.ReplicaID(odd.GetReplica()) == self {
			s.meta.Divergence = odd.GetDivergence()
		}
	}
	if verdict.GetRebuild() {
		s.meta.Rebuilt = entry.Index
	}
}

// Appeal turns a verdict against this replica into a dispute.
func (s *Shard) Appeal() {
	s.meta.Divergence = proto.CloneOf(s.meta.Divergence)
	s.meta.Divergence.Disputed = true
}
