package apply

import (
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/schema"
)

// CanRecordSchema reports whether a schema's entry would have an effect on the shard. It has none while a merge may
// yet commit, since no replica of either half may park then.
func (m Meta) CanRecordSchema() bool { return !m.Merging() || m.Phase == pb.Merging_PHASE_ABORTED }

// StoredSchema returns the forms that the shard's values may have. A blank shard has none, whoever has led it.
func (m Meta) StoredSchema() schema.Record {
	if m.Blank {
		return ""
	}
	return m.Schema
}

// HasRecorded reports whether a leader with this schema may evaluate, because recording it would change nothing.
func (m Meta) HasRecorded(build *pb.Schema) bool {
	return len(build.GetFields()) == 0 || m.StoredSchema().With(build) == m.Schema
}

// takeInKeys notes that the shard has got keys from elsewhere, whose values have the given forms.
func (m *Meta) takeInKeys(forms schema.Record) {
	m.Schema, m.Blank = m.StoredSchema().Union(forms), false
}

// recordSchema applies a schema's entry, even if this build is refused by the result.
func (s *Shard) recordSchema(build *pb.Schema) {
	if m := &s.meta; m.CanRecordSchema() {
		m.Schema = m.StoredSchema().With(build)
	}
}
