package lineage

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Token tells one start of a node from every other, including those of a copy of its directory. A
// count would not, since a copy that is restarted often enough reaches any count. It is never zero.
type Token uint64

// Commits counts the synced commits of a node's log DB.
type Commits uint64

// Moment is a point in the life of a node's directory.
type Moment struct {
	Node    base.NodeID `json:"node"`
	Boot    uint64      `json:"boot"`
	Token   Token       `json:"token"`
	Commits Commits     `json:"commits"`
}

// covers reports whether m is in the same start as other, and no earlier.
func (m Moment) covers(other Moment) bool {
	return m.Token == other.Token && m.Commits >= other.Commits
}

func (m Moment) proto() *pb.Moment {
	return &pb.Moment{Node: uint64(m.Node), Boot: m.Boot, Token: uint64(m.Token), Commits: uint64(m.Commits)}
}

func momentOf(m *pb.Moment) Moment {
	return Moment{
		Node: base.NodeID(m.GetNode()), Boot: m.GetBoot(), Token: Token(m.GetToken()), Commits: Commits(m.GetCommits()),
	}
}

func momentsOf(packed []*pb.Moment) []Moment {
	moments := make([]Moment, len(packed))
	for i, m := range packed {
		moments[i] = momentOf(m)
	}
	return moments
}

func protos(moments []Moment) []*pb.Moment {
	packed := make([]*pb.Moment, len(moments))
	for i, m := range moments {
		packed[i] = m.proto()
	}
	return packed
}
