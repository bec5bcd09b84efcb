package hook

import (
	"fmt"
	"maps"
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

// UpgradeAdvice is for a caller who asked a node for an operation that its build lacks.
func (m *Machine) UpgradeAdvice(node string) string {
	return fmt.Sprintf("node %s has version %d: if a later one has it, give every node that build and run \"shardctl upgrade %s\"", node, m.version, m.name)
}
