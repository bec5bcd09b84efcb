package schema

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/pb"
)

// naming is how a stored name finds the member that reads it.
type naming uint8

const (
	exactly naming = iota
	// inAnyCase is encoding/json's way: the member of just that name, or else one that differs in letter case.
	inAnyCase
)

func namingIn(parent *pb.Stored) naming {
	if parent.GetKind() == pb.Stored_KIND_STRUCT {
		return inAnyCase
	}
	return exactly
}

// matches returns those of others that are the same member as m, which is one of siblings.
func (n naming) matches(others []*pb.Stored, m *pb.Stored, siblings []*pb.Stored) (same []*pb.Stored) {
	folds := n == inAnyCase && twin(siblings, m) == nil
	for _, other := range others {
		if other.GetName() == m.GetName() || folds && differInCase(other, m) && twin(others, other) == nil {
			same = append(same, other)
		}
	}
	return same
}

// twin returns one of members whose name differs from m's only in letter case, or nil.
func twin(members []*pb.Stored, m *pb.Stored) *pb.Stored {
	if i := slices.IndexFunc(members, func(other *pb.Stored) bool { return differInCase(other, m) }); i >= 0 {
		return members[i]
	}
	return nil
}

func differInCase(a, b *pb.Stored) bool {
	return a.GetName() != b.GetName() && strings.EqualFold(a.GetName(), b.GetName())
}
