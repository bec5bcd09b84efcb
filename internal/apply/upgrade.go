package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// CanUpgrade reports whether an upgrade would have an effect on the shard. One in a merge takes none:
// the left replicas must all absorb the same, and none may park while the right shard is frozen.
func (m Meta) CanUpgrade(upgrade *pb.Upgrade) bool {
	raises := base.Version(upgrade.GetVersion()) > m.Version || base.ClusterVersionOf(upgrade.GetFormat()) > m.Format
	return raises && !m.Merging()
}

// Upgrade applies an upgrade's entry, whether or not this build can run what it raises the shard to.
func (s *Shard) Upgrade(entry raft.Entry, upgrade *pb.Upgrade) {
	s.Pass(entry)
	if m := &s.meta; m.CanUpgrade(upgrade) {
		m.Version = max(m.Version, base.Version(upgrade.GetVersion()))
		m.Format = max(m.Format, base.ClusterVersionOf(upgrade.GetFormat()))
	}
}
