package apply

import "github.com/shardd/shardd/internal/pb"

// CanRecordSchema reports whether a schema's entry would have an effect on the shard. It has none while a merge may
// yet commit, since no replica of either half may park then.
func (m Meta) CanRecordSchema() bool { return !m.Merging() || m.Phase == pb.Merging_PHASE_ABORTED }

// recordSchema applies a schema's entry, even if this build is refused by the result.
func (s *Shard) recordSchema(build *pb.Schema) {
	if m := &s.meta; m.CanRecordSchema() {
		m.Schema = m.Schema.With(build)
	}
}
