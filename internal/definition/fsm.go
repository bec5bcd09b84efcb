package definition

import (
	"io"
	"maps"
	"slices"
)

// Instance is the part of a user's FSM that has none of the user's types.
type Instance interface {
	Snapshot(w io.Writer) error
	Restore(r io.Reader) error
}

// Holder is what the Store of an FSM's operation also is.
type Holder interface {
	// Instance returns the shard's instance, which the engine from then on takes for changed.
	Instance() Instance
}

// MakeFSM makes m a machine that keeps its own state, in an instance for each replica.
func (m *Machine) MakeFSM(newInstance func() Instance) { m.newInstance = newInstance }

// FSM reports whether MakeFSM was called.
func (m *Machine) FSM() bool { return m.newInstance != nil }

// NewInstance returns an FSM's empty state. It lets panics through.
func (m *Machine) NewInstance() Instance { return m.newInstance() }

// FSMs names those of the machines that are FSMs, in order.
func (ms Machines) FSMs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ms)), func(name string) bool { return !ms[name].FSM() })
}
