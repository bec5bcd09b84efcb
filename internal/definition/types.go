package definition

import (
	"maps"
	"reflect"
	"slices"
)

// Encoding is how the values of a type are stored and sent.
type Encoding uint8

const (
	// JSON is what encoding/json writes.
	JSON Encoding = iota
	// Raw is a string or a []byte, which is its own encoding.
	Raw
	// Packed is the form that a machine.Packer gives itself.
	Packed
	// Protobuf is the wire form of a generated message.
	Protobuf
)

// Type is the Go type of an argument, a result or a stored value.
type Type struct {
	Go       reflect.Type
	Encoding Encoding
}

// Field is a machine's value or table, for those who lack its Go types.
type Field struct {
	Name string
	// Type is that of the value, or of each of the table's rows.
	Type Type
	// FromJSON returns what is stored for a value, and refuses JSON that its type would misread. ToJSON decodes what is
	// stored, which may lose some of it. Neither keeps what it is given, and both let a type's own panics through.
	FromJSON, ToJSON func([]byte) ([]byte, error)
	// RowKey is nil unless the field is a table.
	RowKey *RowKey
}

// RowKey converts the keys of a table's rows. A string is its own text, and an integer's is in decimal.
type RowKey struct {
	Go reflect.Type
	// ToText and FromText undo each other. They report false for what is no key of the table, or is not spelled in the
	// one way that they would spell it.
	ToText, FromText func(string) (string, bool)
}

// Field returns the value or the table of that name, or nil.
func (m *Machine) Field(name string) *Field { return m.typedFields[name] }

// Fields returns the values and the tables, in order of name.
func (m *Machine) Fields() []*Field { return inOrder(m.typedFields) }

// Operations returns the commands and the queries, in order of name.
func (m *Machine) Operations() []*Operation { return inOrder(m.operations) }

// Claimed returns, in order, the names of one kind that Claim has taken.
func (m *Machine) Claimed(kind string) (names []string) {
	for c := range m.claimed {
		if c.kind == kind {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	return names
}

func inOrder[T any](byName map[string]T) (all []T) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all
}
