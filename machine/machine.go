package machine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
)

// Machine is a named set of commands, queries, fields, timers and errors. Register all of them from
// one goroutine before a node is given the machine, as package-level variables do.
type Machine definition.Machine

// New returns an empty machine. It panics on a bad name: the name of a machine, an operation or a
// field is 1 to 128 ASCII letters, digits, '_', '-' and '.'. It also panics on a [Version] below 1.
func New(name string, settings ...Setting) *Machine {
	version, err := versionOf(settings)
	err = cmp.Or(checkName(name), err)
	if err != nil {
		panic(fmt.Sprintf("machine: cannot make machine %q: %v", name, err))
	}
	m := definition.NewMachine(name)
	m.SetVersion(version)
	return (*Machine)(m)
}

// Name returns the name that spaces know the machine by.
func (m *Machine) Name() string { return m.engine().Name() }

func (m *Machine) engine() *definition.Machine { return (*definition.Machine)(m) }

// registration is one thing being added to a machine. Its faults are the programmer's, and show
// when the program starts, so they are panics.
type registration struct {
	machine    *Machine
	kind, name string
}

func register(m *Machine, kind, name string) registration {
	if m == nil || m.Name() == "" {
		panic(fmt.Sprintf("machine: cannot register %s %q: its machine was not made by machine.New", kind, name))
	}
	r := registration{machine: m, kind: kind, name: name}
	if m.engine().FSM() && kind != "error" {
		r.refuse("the machine is an FSM, which keeps its own state and has only Apply and Query")
	}
	return r
}

func (r registration) refuse(format string, args ...any) {
	panic(fmt.Sprintf("machine %q: cannot register %s %q: %s",
		r.machine.Name(), r.kind, r.name, fmt.Sprintf(format, args...)))
}

func (r registration) checkName() {
	if err := checkName(r.name); err != nil {
		r.refuse("%v", err)
	}
}

// claim takes the name among the machine's operations, fields, timers or errors.
func (r registration) claim(among string) {
	if !r.machine.engine().Claim(among, r.name) {
		r.refuse("the name is taken by another %s", among)
	}
}

func checkName(name string) error {
	if name == "" || len(name) > base.MaxNameBytes || strings.ContainsFunc(name, notInName) {
		return fmt.Errorf("a name is 1 to %d ASCII letters, digits, '_', '-' and '.'", base.MaxNameBytes)
	}
	return nil
}

func notInName(r rune) bool {
	letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	digit := '0' <= r && r <= '9'
	return !letter && !digit && !strings.ContainsRune("_-.", r)
}
