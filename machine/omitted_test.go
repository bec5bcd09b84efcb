package machine_test

import (
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

// wantArgumentNeeded checks whether a command of a T refuses a call with no argument. It must take {} and a zero from Go in
// any case, and a query must take no argument.
func wantArgumentNeeded[T any](t *testing.T, needed bool) {
	t.Helper()
	m := machine.New("m")
	command := machine.NewCommand(m, "write", func(*machine.Tx, T) (none, error) { return none{}, nil })
	machine.NewQuery(m, "read", func(*machine.View, T) (none, error) { return none{}, nil })
	space := machinetest.New(t, m)

	_, err := space.CallJSON(t.Context(), "k", "write", nil)
	if needed != (err != nil) || needed && !strings.Contains(err.Error(), `"write" needs an argument`) {
		t.Errorf("a command of a %v, with no argument, gave %v", reflect.TypeFor[T](), err)
	}
	_, err = space.CallJSON(t.Context(), "k", "write", []byte("{}"))
	equal(t, err, nil)
	_, err = space.CallJSON(t.Context(), "k", "read", nil)
	equal(t, err, nil)
	var zero T
	_, err = command.Call(t.Context(), space, "k", zero)
	equal(t, err, nil)
}

func TestACommandNeedsItsArgumentUnlessEveryFieldIsOptional(t *testing.T) {
	type optional struct {
		Limit *int
		Tags  []string
		Force bool `json:",omitzero"`
	}
	wantArgumentNeeded[point](t, true)
	wantArgumentNeeded[*point](t, true)
	wantArgumentNeeded[*sourcecontextpb.SourceContext](t, true)
	wantArgumentNeeded[none](t, false)
	wantArgumentNeeded[optional](t, false)
	wantArgumentNeeded[map[string]int](t, false)
	wantArgumentNeeded[*emptypb.Empty](t, false)
}
