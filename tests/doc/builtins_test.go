package doc

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/describe"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/lock"
	"github.com/shardd/shardd/machine/machinetest"
)

// callRow matches a row that has an operation, its argument if it takes one, and its result.
var callRow = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (?:`([^`]+)` )?\\| `([^`]+)` \\|")

func TestBuiltInMachinesAnswerAsTheirPageShows(t *testing.T) {
	for _, m := range []*machine.Machine{kv.Machine, lock.Machine} {
		t.Run(m.Name(), func(t *testing.T) {
			_, section, _ := strings.Cut(read(t, "docs/builtins.md"), "\n## "+m.Name()+"\n")
			section, _, _ = strings.Cut(section, "\n## ")
			shown := playCalls(t, m, section)

			offered := describe.Of((*definition.Machine)(m))
			for _, op := range offered.Operations {
				if !slices.Contains(shown, op.Name) {
					t.Errorf("the page lacks the operation %s", op.Name)
				}
			}
			for _, name := range offered.Errors {
				if !strings.Contains(section, "`"+name+"`") {
					t.Errorf("the page lacks the error %q", name)
				}
			}
		})
	}
}

// playCalls makes the calls of a section's table in order, compares their results, and returns their operations.
func playCalls(t *testing.T, m *machine.Machine, section string) (operations []string) {
	t.Helper()
	// Only a row that wrongly waits for its key uses this time up.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	space := machinetest.New(t, m)
	for _, row := range callRow.FindAllStringSubmatch(section, -1) {
		op, arg, want := row[1], row[2], strings.ReplaceAll(row[3], " ", "")
		got, err := space.CallJSON(ctx, "key", op, []byte(arg))
		if err != nil || string(got) != want {
			t.Fatalf("%s %s gives %s and the error %v, but the page shows %s", op, arg, got, err, want)
		}
		operations = append(operations, op)
	}
	return operations
}
