package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// CanUpgrade reports whether an upgrade would have an effect on the shard. One in a merge takes none:
// the left replicas must all absorb the same, and none may park while the right shard is frozen.
func (m Meta) CanUpgrade(version base.Version) bool { return version > m.Version && !m.Merging() }

// Upgrade applies an upgrade's entry, whether or not this build can run that version.
func (s *Shard) Upgrade(entry raft.Entry, version base.Version) {
	if s.Pass(entry); s.meta.CanUpgrade(version) {
		s.meta.Version = version
	}
}
