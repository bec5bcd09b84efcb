package machine

import (
	"fmt"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
)

// field is the identity of a Value or a Table. A Value is stored under its bare name, and a Table's
// row under the name, a zero byte and the row's key. No name holds a zero byte, so none collide.
type field struct {
	machine *Machine
	name    string
}

// cell reads and writes the stored values of one field.
type cell[V any] struct {
	field
	codec codec[V]
}

func newCell[V any](m *Machine, kind, name string, key *definition.RowKey, describe func(name string) *pb.Stored) cell[V] {
	r := register(m, kind, name)
	r.checkName()
	c := cell[V]{field: field{machine: m, name: name}, codec: mustCodec[V](r, "its type")}
	r.claim("field")
	m.engine().AddField(c.erased(key), describe(name))
	return c
}

func (c *cell[V]) lookup(r Reader, stored string) (value V, ok bool) {
	view := r.reader()
	data, ok := view.openFor(&c.field).Get(stored)
	if !ok {
		c.noteAllKnown(view, stored)
		return value, false
	}
	return c.decode(view, stored, data), true
}

// noteAllKnown spares a Set of the stored field from looking for unknown members.
func (c *cell[V]) noteAllKnown(view *View, stored string) {
	if c.codec.keepUnknown != nil {
		view.allKnown.add(stored)
	}
}

func (c *cell[V]) decode(view *View, stored string, data []byte) V {
	if view.store.RunsOnce() {
		if value, ok := c.codec.tryExact(data); ok {
			c.noteAllKnown(view, stored)
			return value
		}
	}
	value, err := c.codec.decode(data, lenient)
	if err != nil {
		panic(fmt.Sprintf("machine: what is stored in field %q does not decode as %T (has its type changed?): %v",
			c.name, value, err))
	}
	return value
}

func (c *cell[V]) set(tx *Tx, stored string, value V) {
	store := tx.view.openFor(&c.field)
	data, err := c.codec.encode(value)
	if err != nil {
		panic(fmt.Sprintf("machine: the value for field %q cannot be encoded: %v", c.name, err))
	}
	if c.codec.keepUnknown != nil && store.RunsOnce() && !tx.view.allKnown.has(stored) {
		if old, ok := store.Get(stored); ok {
			data = c.codec.keepUnknown(old, data)
		}
	}
	if data == nil {
		data = []byte{} // an empty value is set all the same
	}
	store.Set(stored, data)
}

func (c *cell[V]) delete(tx *Tx, stored string) { tx.view.openFor(&c.field).Delete(stored) }

// Value is one field of every key of a machine.
type Value[V any] struct {
	cell cell[V]
}

// NewValue registers a field. The name is stored with each value, so a short one saves space. It
// panics if the name is bad or belongs to another Value or Table, or if V cannot be encoded.
func NewValue[V any](m *Machine, name string) *Value[V] {
	return &Value[V]{newCell[V](m, "value", name, nil, describeValue[V])}
}

// Get returns the value, or V's zero value if it is not set.
func (v *Value[V]) Get(r Reader) V {
	value, _ := v.Lookup(r)
	return value
}

// Lookup returns the value, and whether it is set.
func (v *Value[V]) Lookup(r Reader) (V, bool) { return v.cell.lookup(r, v.cell.name) }

// Set stores a copy of value. Members of the stored value that V lacks are kept, since a newer build may have
// written them.
func (v *Value[V]) Set(tx *Tx, value V) { v.cell.set(tx, v.cell.name, value) }

// Delete unsets the value, with any members that V lacks. A key with nothing set does not exist.
func (v *Value[V]) Delete(tx *Tx) { v.cell.delete(tx, v.cell.name) }
