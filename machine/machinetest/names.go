package machinetest

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/machine"
)

// loneSpace names the space of a test that gives only a machine, as a development node names it.
func loneSpace(m *machine.Machine) string {
	if m == nil || !base.IsSpaceName(m.Name()) {
		return "machinetest"
	}
	return m.Name()
}

// noSpace is the error for a name that is not among the test's spaces.
func noSpace(name string, names []string) error {
	return fmt.Errorf("the test has no space %q, only %q: to name its spaces, use machinetest.NewSpaces or SimulateSpaces", name, names)
}

func (c *Cluster) noSpace(name string) error {
	names := make([]string, len(c.spaces))
	for i, space := range c.spaces {
		names[i] = space.Name
	}
	return noSpace(name, names)
}

// notingTxn notes a space that the test lacks. The simulated nodes refuse it as real ones do, with advice for an operator.
type notingTxn struct {
	txn     machine.Txn
	cluster *Cluster
	unknown *error
}

func (t notingTxn) Space(name string) machine.Caller {
	if t.cluster.machineOf(name) == nil {
		*t.unknown = t.cluster.noSpace(name)
	}
	return t.txn.Space(name)
}

// reworded is a node's error, with advice that a test can follow in place of an operator's.
type reworded struct {
	cause error
	text  string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }
