package definition

import (
	"fmt"
	"iter"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// Store is one key's fields as a handler sees them. It is valid only during the handler's call.
// Its methods panic to unwind the handler when storage fails or a limit is passed; the engine
// remembers why, so a handler that recovers gains nothing.
type Store interface {
	Key() string
	// Now is the shard's time or, in a query, the node's if that is later.
	Now() base.Time
	// Version is the version of the machine that is in force in the shard.
	Version() base.Version
	// RunsOnce reports whether the handler runs on this replica alone. If not, every replica runs each command, and
	// all builds must agree on the bytes that it writes and returns.
	RunsOnce() bool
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
	// DeleteKey deletes the key's fields and cancels its timers.
	DeleteKey()

	// SetTimer sets or moves one of the key's timers. A time that has come means as soon as the
	// shard's time moves on. Timers neither make a key exist nor change its revision.
	SetTimer(name string, at base.Time)
	// CancelTimer reads nothing from disk.
	CancelTimer(name string)

	// Send adds a message to the command's effects.
	Send(Message)
	// Cause returns the error of the message for whose failure the command is running, or nil.
	Cause() *calling.Failure
}

// Message is a command that a handler wants run on some key.
type Message struct {
	// Space is empty for the sender's own. Machine must be the one that serves it.
	Space, Machine, Key, Operation string
	// Argument is kept, and the caller must not change it afterwards.
	Argument []byte
	// OnError names the sender's command that runs if this one fails, if there is one.
	OnError string
	// Due is zero unless the message is delayed.
	Due base.Time
}

// Expiry is the timer that every machine has, and that deletes its key. No other can have its name.
const Expiry = "(expiry)"

// Operation is a command, a query or a timer's handler, with its types erased.
type Operation struct {
	Name  string
	Query bool
	// Since is the version of the machine that added it, or zero for one that every version has.
	Since base.Version
	// Run decodes argument, which it neither changes nor keeps, and calls the handler. It returns
	// wire.OK, wire.Failed, wire.Invalid or wire.Waiting, and lets panics through. The engine keeps
	// the result.
	Run func(store Store, argument []byte) wire.Result
	// Argument and Result are unset in a timer's handler.
	Argument, Result Type
	// JSONArgument is set if the argument's encoding is JSON, in which equal values can differ in their bytes.
	JSONArgument bool
	// AdmitArgument refuses an encoded argument that Run would take for something else, and returns
	// the one to log. It never panics.
	AdmitArgument func(argument []byte) ([]byte, error)
	// ArgumentFromJSON and ResultToJSON serve callers that lack the machine's Go types. They never panic.
	ArgumentFromJSON func(text []byte) ([]byte, error)
	ResultToJSON     func(result []byte) ([]byte, error)
}

// Machines is the machines that a node can run, by name.
type Machines map[string]*Machine

// Machine is what machine.Machine is defined as, so (*definition.Machine)(m) reaches these methods and
// users do not. It is filled in during package initialisation, and only read afterwards.
type Machine struct {
	name       string
	version    base.Version
	operations map[string]*Operation
	timers     map[string]*Operation
	claimed    map[claim]bool
	fields     []*pb.Stored
	// typedFields has the same fields, by name.
	typedFields map[string]*Field
	// unhandled names the commands that have been declared, and have no handler yet.
	unhandled []string
	// newInstance is nil unless the machine is an FSM.
	newInstance func() Instance
}

type claim struct{ kind, name string }

// NewMachine returns a machine with no operations.
func NewMachine(name string) *Machine {
	expire := &Operation{Name: Expiry, Run: func(store Store, _ []byte) wire.Result {
		store.DeleteKey()
		return wire.Result{}
	}}
	return &Machine{
		name: name, version: base.FirstVersion,
		operations: map[string]*Operation{}, timers: map[string]*Operation{Expiry: expire}, claimed: map[claim]bool{},
		typedFields: map[string]*Field{},
	}
}

// Name returns the name that spaces know the machine by.
func (m *Machine) Name() string { return m.name }

// Version returns the highest version that this build can run.
func (m *Machine) Version() base.Version { return m.version }

// SetVersion changes what Version returns.
func (m *Machine) SetVersion(v base.Version) { m.version = v }

// AddTimer registers a timer's handler. It is run with no argument, once its timer has been unset.
func (m *Machine) AddTimer(op *Operation) { m.timers[op.Name] = op }

// Timer returns the handler of the timer of that name, or nil.
func (m *Machine) Timer(name string) *Operation { return m.timers[name] }

// Add registers op.
func (m *Machine) Add(op *Operation) { m.operations[op.Name] = op }

// Declare says that a command has no handler yet.
func (m *Machine) Declare(command string) { m.unhandled = append(m.unhandled, command) }

// Handled undoes Declare.
func (m *Machine) Handled(command string) {
	m.unhandled = slices.DeleteFunc(m.unhandled, func(name string) bool { return name == command })
}

// Check refuses a machine that is not ready to run.
func (m *Machine) Check() error {
	if len(m.unhandled) > 0 {
		return fmt.Errorf("command %q of machine %q is declared and has no handler: call its Handle method in an init function", m.unhandled[0], m.name)
	}
	return nil
}

// Claim takes a name among the machine's errors or fields, as kind says, and reports whether it was free.
func (m *Machine) Claim(kind, name string) bool {
	taken := m.claimed[claim{kind, name}]
	m.claimed[claim{kind, name}] = true
	return !taken
}

// Operation returns the operation of that name, or nil.
func (m *Machine) Operation(name []byte) *Operation { return m.operations[string(name)] }
