package definition

import "github.com/shardd/shardd/internal/pb"

// AddField registers how a value or a table is stored.
func (m *Machine) AddField(field *pb.Stored) { m.fields = append(m.fields, field) }

// Schema returns how this build stores its values and tables, which the caller must not change.
func (m *Machine) Schema() *pb.Schema {
	return &pb.Schema{Version: uint32(m.version), Fields: m.fields}
}
