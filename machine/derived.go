package machine

import (
	"fmt"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// Derived is a value that is worked out from a key's fields, and is not stored.
//
// It is for handlers that [View.Wait]. A waiting call is looked at again whenever a field that it read is written.
// If it read the field through a Derived, that happens only when the derived value changes, which the node finds
// out once for all of the key's waiters.
type Derived[V any] struct {
	field  field
	codec  codec[V]
	derive func(*View) V
	query  definition.Operation
}

// NewDerived registers a derived value. derive must depend on the key's fields alone. It panics if the name is
// bad or belongs to another Derived, or if V cannot be encoded.
func NewDerived[V any](m *Machine, name string, derive func(v *View) V) *Derived[V] {
	r := register(m, "derived value", name)
	r.checkName()
	if derive == nil {
		r.refuse("its function is nil")
	}
	d := &Derived[V]{field: field{machine: m, name: name}, codec: mustCodec[V](r, "its type"), derive: derive}
	r.claim("derived value")
	d.query = definition.Operation{Name: name, Query: true, Run: d.run}
	return d
}

// Get works the value out.
func (d *Derived[V]) Get(r Reader) V {
	store := r.reader().openFor(&d.field)
	if recorder, ok := store.(definition.Recorder); ok {
		store = recorder.Derive(&d.query)
	}
	return d.from(store)
}

func (d *Derived[V]) from(store definition.Store) V {
	view := &View{machine: d.field.machine, store: store}
	defer view.close()
	return d.derive(view)
}

func (d *Derived[V]) run(store definition.Store, _ []byte) wire.Result {
	data, err := d.codec.encode(d.from(store))
	if err != nil {
		return wire.Result{Status: wire.Invalid, Value: fmt.Appendf(nil, "%q cannot be encoded: %v", d.field.name, err)}
	}
	return wire.Result{Status: wire.OK, Value: data}
}
