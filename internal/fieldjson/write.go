package fieldjson

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/definition"
)

// Field is a value or a table's row, under its stored name.
type Field struct {
	Name  string
	Value []byte
}

func byName(a, b Field) int { return strings.Compare(a.Name, b.Name) }

// Append appends the object that shows fields. They may be in any order, but no name may come twice.
func Append(dst []byte, m *definition.Machine, fields []Field) []byte {
	if !slices.IsSortedFunc(fields, byName) {
		fields = slices.SortedFunc(slices.Values(fields), byName)
	}
	o := Begin(dst, m)
	for _, f := range fields {
		o.Add(f.Name, f.Value)
	}
	return o.End()
}

// AppendNames is Append for fields that have been deleted. Each has null in place of a value.
func AppendNames(dst []byte, m *definition.Machine, names []string) []byte {
	o := Begin(dst, m)
	for _, name := range slices.Sorted(slices.Values(names)) {
		o.beginMember(name)
		o.text = append(o.text, "null"...)
	}
	return o.End()
}

// Object writes a key's fields one at a time.
type Object struct {
	machine *definition.Machine
	text    []byte
	// table is the one whose object is open, or nil.
	table   *definition.Field
	unknown bool
}

// Begin starts an object at the end of dst.
func Begin(dst []byte, m *definition.Machine) Object {
	return Object{machine: m, text: append(dst, '{')}
}

// Add adds a field, whose name must sort after all earlier ones. It does not keep the value.
func (o *Object) Add(name string, value []byte) {
	known := false
	if f := o.beginMember(name); f != nil {
		o.text, known = appendValue(o.text, f, value)
	} else {
		o.text = appendStored(o.text, value)
	}
	o.unknown = o.unknown || !known
}

// beginMember writes all that comes before a field's value. It returns the machine's value or table that the field
// belongs to, or nil.
func (o *Object) beginMember(stored string) *definition.Field {
	name, key, isRow := strings.Cut(stored, "\x00")
	f := o.machine.Field(name)
	if f == nil || isRow != (f.RowKey != nil) {
		o.closeTable()
		// What is stored under a table's bare name must not be taken for the table.
		o.text = appendName(separated(o.text), stored, f != nil && !isRow)
		return nil
	}
	if o.table != f {
		o.closeTable()
		o.text = appendName(separated(o.text), name, false)
	}
	if !isRow {
		return f
	}
	if o.table == nil {
		o.table, o.text = f, append(o.text, '{')
	}
	if text, ok := f.RowKey.ToText(key); ok {
		o.text = appendName(separated(o.text), text, false)
	} else {
		o.text, o.unknown = appendName(separated(o.text), key, true), true
	}
	return f
}

// separated adds a comma, unless an object has just begun.
func separated(text []byte) []byte {
	if text[len(text)-1] == '{' {
		return text
	}
	return append(text, ',')
}

func (o *Object) closeTable() {
	if o.table != nil {
		o.table, o.text = nil, append(o.text, '}')
	}
}

// Len is the length of the text so far, with what Begin was given.
func (o *Object) Len() int { return len(o.text) }

// Unknown reports whether the object holds something that this build's types would refuse, so that Parse needs
// AnyStored for it.
func (o *Object) Unknown() bool { return o.unknown }

// End returns what Begin was given, followed by the object.
func (o *Object) End() []byte {
	o.closeTable()
	return append(o.text, '}')
}
