package definition

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxOffered bounds the names of one kind in a message, which every refused parcel carries.
const maxOffered = 32

// Offers names the machine's operations, for a caller who asked for one that it lacks.
func (m *Machine) Offers() string {
	var commands, queries []string
	for _, name := range slices.Sorted(maps.Keys(m.operations)) {
		if m.operations[name].Query {
			queries = append(queries, name)
		} else {
			commands = append(commands, name)
		}
	}
	return fmt.Sprintf("its commands: %s; its queries: %s", enumerate(commands), enumerate(queries))
}

func enumerate(names []string) string {
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > maxOffered:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxOffered], ", "), len(names)-maxOffered)
	}
	return strings.Join(names, ", ")
}
