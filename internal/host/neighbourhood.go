package host

import (
	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// neighbourhood is the host as its replicas see it.
type neighbourhood struct{ *Host }

func (n neighbourhood) Condition(node base.NodeID) group.Condition { return n.condition(node) }

func (n neighbourhood) Routes(id base.GroupID) []*sharddpb.Route { return n.routes(id) }

func (n neighbourhood) Overlapping(d base.Descriptor) []*group.Replica {
	return n.replicas.overlapping(d)
}

func (n neighbourhood) ControllerNode() base.NodeID {
	leader, _ := n.control.Leader()
	return leader
}

func (n neighbourhood) MakeRoom(right base.Descriptor, self base.Member) *group.Replica {
	if !right.Config.Has(self) {
		return nil
	}
	if s := n.findOrMake(right.Group, self); s != nil {
		return s.Replica
	}
	return nil
}
