package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// CanUpgrade reports whether an upgrade would have an effect on the shard. A shard that is part of a merge ignores
// upgrades, because every replica of the left half must absorb the same state, and none may park while the right
// half is frozen.
func (m Meta) CanUpgrade(upgrade *pb.Upgrade) bool {
	raises := base.Version(upgrade.GetVersion()) > m.Version || base.ClusterVersionOf(upgrade.GetFormat()) > m.Format
	return raises && !m.Merging()
}

// upgrade applies an upgrade's entry, even if this build cannot run the version that it raises the shard to.
func (s *Shard) upgrade(upgrade *pb.Upgrade) {
	if m := &s.meta; m.CanUpgrade(upgrade) {
		m.Version = max(m.Version, base.Version(upgrade.GetVersion()))
		m.Schema = m.Schema.Since(m.Version)
		m.Format = max(m.Format, base.ClusterVersionOf(upgrade.GetFormat()))
	}
}
