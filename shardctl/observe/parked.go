package observe

import (
	"cmp"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
)

// parking is what one node last said of its own replica, whether or not that leads.
type parking struct {
	replica      base.ReplicaID
	boot, serial uint64
	// why is empty if the replica is not parked.
	why string
}

// noteParking takes a report from any replica. Reports overtake each other, so one that says that
// all is well is kept too.
func (t *tracker) noteParking(from base.NodeID, batch *pb.Reports, d base.Descriptor, why string) {
	last := t.parkings[from]
	if cmp.Or(cmp.Compare(batch.GetBoot(), last.boot), cmp.Compare(batch.GetSerial(), last.serial)) < 0 {
		return
	}
	if t.parkings == nil {
		t.parkings = map[base.NodeID]parking{}
	}
	self, _ := d.Config.On(from)
	t.parkings[from] = parking{self.Replica, batch.GetBoot(), batch.GetSerial(), why}
}

// WhyParked returns why a replica is parked, or "". What a node said before it restarted is void.
func (v *View) WhyParked(s *layout.Shard, m base.Member) string {
	t := v.Term.Reports.trackers[s.Group]
	if t == nil || !v.Live(m.Node) {
		return ""
	}
	said, p := t.parkings[m.Node], v.Peers.byID[m.Node]
	if said.replica != m.Replica || p != nil && p.boot > said.boot {
		return ""
	}
	return said.why
}
