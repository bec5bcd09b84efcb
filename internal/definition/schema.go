package definition

import "github.com/shardd/shardd/internal/pb"

// AddField registers a value or a table, and how it is stored.
func (m *Machine) AddField(field *Field, stored *pb.Stored) {
	m.typedFields[field.Name] = field
	m.fields = append(m.fields, stored)
}

// Schema returns how this build stores its values and tables, which the caller must not change.
func (m *Machine) Schema() *pb.Schema {
	return &pb.Schema{Version: uint32(m.version), Fields: m.fields}
}
