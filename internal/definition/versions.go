package definition

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// Versions returns what a node that has these machines says of their versions.
func (ms Machines) Versions() (versions []*sharddpb.MachineVersion) {
	for _, name := range slices.Sorted(maps.Keys(ms)) {
		if v := ms[name].Version(); v > base.FirstVersion {
			versions = append(versions, &sharddpb.MachineVersion{Machine: name, Version: uint32(v)})
		}
	}
	return versions
}

// Needs returns the version that a call of an operation needs. For one that this build lacks, that
// is above every version.
func (m *Machine) Needs(operation string) base.Version {
	if op := m.operations[operation]; op != nil {
		return max(op.Since, base.FirstVersion)
	}
	return math.MaxUint32
}

// Lacks is the answer to a caller who asked a node for a command or a query, as kind says, that its
// build does not have.
func (m *Machine) Lacks(node, kind, operation string) string {
	return fmt.Sprintf("machine %q has no %s %.128q; %s; check the spelling. Only if the name is new in a later version of the machine "+
		"(node %s has version %d), give every node that build and run \"shardctl upgrade %[1]s\"",
		m.name, kind, operation, m.Offers(), node, m.version)
}
