package host

import (
	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/snapshot"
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

func (n neighbourhood) Directory() base.Directory { return n.control.Directory() }

func (n neighbourhood) ClusterVersion() base.ClusterVersion { return n.control.ClusterVersion() }

func (n neighbourhood) Cutting(id base.CutID) bool { return n.cutting(id) }

func (n neighbourhood) KeepHeld(id base.GroupID, hold apply.Hold, view *snapshot.Source) {
	n.KeepView(View{hold.Cut, id, hold.Index}, view)
}
