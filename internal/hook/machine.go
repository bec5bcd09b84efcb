// Package hook joins the offered packages (machine, client, node) to each other and to the engine,
// through types that programs outside the project cannot name.
package hook

import (
	"iter"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// Store is one key's fields as a handler sees them. It is valid only during the handler's call.
// Its methods panic to unwind the handler when storage fails or a limit is passed; the engine
// remembers why, so a handler that recovers gains nothing.
type Store interface {
	Key() string
	// Now is the shard's time.
	Now() base.Time
	// Revision is that of the key's last write before this call, or zero if it has no fields.
	Revision() base.Revision
	// NextRevision is what the key's revision will be if this command writes.
	NextRevision() base.Revision

	// Get returns a field's value, which the caller must not change.
	Get(field string) ([]byte, bool)
	// Range yields the fields from `from` up to, but not including, `to`, which is no bound if
	// empty. The caller may write during the walk, and sees writes ahead of where it stands.
	Range(from, to string, descending bool) iter.Seq2[string, []byte]

	// Set keeps value, which the caller must not change afterwards.
	Set(field string, value []byte)
	Delete(field string)
	DeleteKey()
}

// Operation is a command or a query, with its types erased.
type Operation struct {
	Name  string
	Query bool
	// Run decodes argument, which it neither changes nor keeps, and calls the handler. It returns
	// wire.OK, wire.Failed or wire.Invalid, and lets panics through. The engine keeps the result.
	Run func(store Store, argument []byte) wire.Result
	// ArgumentFromJSON and ResultToJSON serve callers that lack the machine's Go types.
	ArgumentFromJSON func(text []byte) ([]byte, error)
	ResultToJSON     func(result []byte) ([]byte, error)
}

// Machines is the machines that a node can run, by name.
type Machines map[string]*Machine

// Machine is what machine.Machine is defined as, so (*hook.Machine)(m) reaches these methods and
// users do not. It is filled in during package initialisation, and only read afterwards.
type Machine struct {
	name       string
	operations map[string]*Operation
	claimed    map[claim]bool
}

type claim struct{ kind, name string }

// NewMachine returns a machine with no operations.
func NewMachine(name string) *Machine {
	return &Machine{name: name, operations: map[string]*Operation{}, claimed: map[claim]bool{}}
}

// Name returns the name that spaces know the machine by.
func (m *Machine) Name() string { return m.name }

// Add registers op.
func (m *Machine) Add(op *Operation) { m.operations[op.Name] = op }

// Claim takes a name among the machine's errors or fields, as kind says, and reports whether it was free.
func (m *Machine) Claim(kind, name string) bool {
	taken := m.claimed[claim{kind, name}]
	m.claimed[claim{kind, name}] = true
	return !taken
}

// Operation returns the operation of that name, or nil.
func (m *Machine) Operation(name []byte) *Operation { return m.operations[string(name)] }
