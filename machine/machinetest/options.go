package machinetest

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/sim"
	"github.com/shardd/shardd/machine"
)

// Options says what kind of space a machine is tested in. [New] and [Simulate] use the zero value.
type Options struct {
	// Version is the version of the machine that the space runs, as before an upgrade. Handlers see it, and
	// operations that came with a later one are refused. Zero means the newest.
	Version int
	// Hashed makes it a hashed space, whose scans come in the order of the keys' hashes.
	Hashed bool
	// KeepChanges is for how long the space keeps its changes, as --keep-changes says. Zero keeps none.
	KeepChanges time.Duration
}

// Spaces says which machine serves each of a test's spaces, by name.
type Spaces map[string]*machine.Machine

// guestsOf returns the spaces in order of name.
func (o Options) guestsOf(t testing.TB, spaces Spaces) (guests []sim.GuestSpace) {
	t.Helper()
	if len(spaces) == 0 {
		t.Fatal("machinetest: the test has no space")
	}
	if keep := o.KeepChanges; keep != 0 && (keep < base.MinKeepChanges || keep > base.MaxKeepChanges) {
		t.Fatalf("machinetest: Options.KeepChanges is %v, and must be from %v to %v", keep, base.MinKeepChanges, base.MaxKeepChanges)
	}
	engines := map[*machine.Machine]*definition.Machine{}
	for _, name := range slices.Sorted(maps.Keys(spaces)) {
		m := spaces[name]
		if engines[m] == nil {
			engine := o.engineOf(t, m)
			if slices.ContainsFunc(guests, func(g sim.GuestSpace) bool { return g.Machine.Name() == m.Name() }) {
				t.Fatalf("machinetest: two machines are named %q", m.Name())
			}
			engines[m] = engine
		}
		guest := sim.GuestSpace{Name: name, Machine: engines[m]}
		if !guest.Machine.FSM() {
			guest.KeepChanges = o.KeepChanges
		}
		guests = append(guests, guest)
	}
	return guests
}

// engineOf returns m as the space is to run it.
func (o Options) engineOf(t testing.TB, m *machine.Machine) *definition.Machine {
	t.Helper()
	if m == nil || m.Name() == "" {
		t.Fatal("machinetest: the machine was not made by machine.New")
	}
	engine := *(*definition.Machine)(m)
	if err := engine.Check(); err != nil {
		t.Fatalf("machinetest: %v", err)
	}
	if o.Version < 0 || o.Version > int(engine.Version()) {
		t.Fatalf("machinetest: Options.Version is %d, and machine %q has versions 1 to %d", o.Version, m.Name(), engine.Version())
	}
	if o.Version != 0 {
		engine.SetVersion(base.Version(o.Version))
	}
	return &engine
}

// refuseLater refuses an operation that came with a later version than the space's.
func refuseLater(m *definition.Machine, operation string) error {
	if op := m.Operation([]byte(operation)); op != nil && op.Since > m.Version() {
		return refusal.New(refusal.UnknownOperation, "%q needs version %d of machine %q, and the space is at version %d",
			operation, op.Since, m.Name(), m.Version())
	}
	return nil
}
