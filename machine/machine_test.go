package machine_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

type none = struct{}

// rig runs a test's own code as the handler of a command on one key.
type rig struct {
	t       *testing.T
	m       *machine.Machine
	space   *machinetest.Space
	command *machine.Command[none, none]
	handler func(*machine.Tx) error
}

// raw runs f on the rig's key, beneath the SDK.
func (r *rig) raw(f func(definition.Store)) {
	r.t.Helper()
	(*definition.Machine)(r.m).Add(&definition.Operation{Name: "raw", Run: func(store definition.Store, _ []byte) wire.Result {
		f(store)
		return wire.Result{Status: wire.OK}
	}})
	if _, err := r.space.Call(r.t.Context(), machine.Request{Operation: "raw", Key: "k"}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) plant(field, value string) {
	r.raw(func(store definition.Store) { store.Set(field, []byte(value)) })
}

func (r *rig) fields() (fields map[string][]byte) {
	r.raw(func(store definition.Store) { fields = maps.Collect(store.Range("", "", false)) })
	return fields
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, m: machine.New("test")}
	r.space = machinetest.New(t, r.m)
	r.command = machine.NewCommand(r.m, "run", func(tx *machine.Tx, _ none) (none, error) { return none{}, r.handler(tx) })
	return r
}

func (r *rig) try(handler func(*machine.Tx) error) error {
	r.handler = handler
	_, err := r.command.Call(r.t.Context(), r.space, "k", none{})
	return err
}

func (r *rig) do(handler func(*machine.Tx)) {
	r.t.Helper()
	if err := r.try(func(tx *machine.Tx) error { handler(tx); return nil }); err != nil {
		r.t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %v with %q", err, kind, text)
	}
}

func wantPanic(t *testing.T, text string, f func()) {
	t.Helper()
	var cause any
	func() {
		defer func() { cause = recover() }()
		f()
	}()
	if !strings.Contains(fmt.Sprint(cause), text) {
		t.Errorf("got panic %v, want one with %q", cause, text)
	}
}

func TestBadRegistrationsPanic(t *testing.T) {
	r := newRig(t)
	machine.NewValue[int](r.m, "run") // operations, fields and errors are named apart
	_ = machine.NewError(r.m, "run")
	query := func(*machine.View, none) (none, error) { return none{}, nil }

	for _, name := range []string{"", "two words", "a\x00", "é", strings.Repeat("x", 129)} {
		wantPanic(t, "a name is 1 to 128", func() { machine.New(name) })
		wantPanic(t, "a name is 1 to 128", func() { machine.NewValue[int](r.m, name) })
		wantPanic(t, "a name is 1 to 128", func() { machine.NewQuery(r.m, name, query) })
	}
	wantPanic(t, `machine "test": cannot register query "run": the name is taken`, func() { machine.NewQuery(r.m, "run", query) })
	wantPanic(t, "taken by another field", func() { machine.NewTable[int, int](r.m, "run") })
	wantPanic(t, "taken by another error", func() { _ = machine.NewError(r.m, "run") })
	wantPanic(t, "text is empty", func() { _ = machine.NewError(r.m, "") })
	wantPanic(t, "handler is nil", func() { machine.NewCommand[none, none](r.m, "c", nil) })
	wantPanic(t, "not made by machine.New", func() { machine.NewValue[int](nil, "v") })
	wantPanic(t, "its result, func(), cannot", func() {
		machine.NewQuery(r.m, "q", func(*machine.View, none) (func(), error) { return nil, nil })
	})
}

func TestErrorsKeepTheirIdentity(t *testing.T) {
	r := newRig(t)
	errFull, errEmpty := machine.NewError(r.m, "full"), machine.NewError(r.m, "empty")
	errForeign := machine.NewError(machine.New("other"), "full")
	for _, c := range []struct{ returned, matches error }{
		{errFull, errFull},
		{errFull.With("9 of 9"), errFull},
		{fmt.Errorf("pushing: %w", errEmpty), errEmpty},
		{errors.New("full"), nil},
		{errForeign, nil},
	} {
		err := r.try(func(*machine.Tx) error { return c.returned })
		equal(t, err.Error(), c.returned.Error())
		for _, target := range []error{errFull, errEmpty, errForeign, machine.ErrPanicked, calling.ErrNotApplied} {
			if got, want := errors.Is(err, target), errors.Is(c.matches, target); got != want {
				t.Errorf("errors.Is(%q, %q) = %t", err, target, got)
			}
		}
		equal(t, c.matches == nil || errors.Is(err, c.matches) && errors.Is(c.returned, c.matches), true)
	}
	equal(t, errFull.With("9 of 9").Error(), "full: 9 of 9")
	equal(t, errors.Is(errFull, errEmpty) || errors.Is(errFull, errForeign) || errors.Is(errFull, machine.ErrPanicked), false)
	wantError(t, r.try(func(*machine.Tx) error { panic("boom") }), machine.ErrPanicked, `machine "test" panicked: boom`)
}

func TestAValueIsUnsetEmptyOrSet(t *testing.T) {
	r := newRig(t)
	v := machine.NewValue[string](r.m, "v")
	r.do(func(tx *machine.Tx) {
		state := func() string { s, ok := v.Lookup(tx); return fmt.Sprintf("%q %t", s, ok) }
		equal(t, state(), `"" false`)
		v.Set(tx, "")
		equal(t, state(), `"" true`)
		v.Set(tx, "\xff")
		equal(t, state(), `"\xff" true`)
		v.Delete(tx)
		equal(t, state(), `"" false`)
	})
}

func TestATxShowsItsKeyTimeAndRevisions(t *testing.T) {
	r := newRig(t)
	v := machine.NewValue[int](r.m, "v")
	now := time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC)
	r.space.Advance(3 * time.Hour)
	r.do(func(tx *machine.Tx) { v.Set(tx, 1) })
	r.do(func(tx *machine.Tx) {
		equal(t, []any{tx.Key(), tx.Now(), tx.Revision(), tx.NextRevision()}, []any{"k", now, uint64(1), uint64(2)})
		tx.DeleteKey()
	})
	equal(t, len(r.fields()), 0)
}

func TestAHandlerCannotChangeTheEnginesBytes(t *testing.T) {
	r := newRig(t)
	v, table := machine.NewValue[[]byte](r.m, "v"), machine.NewTable[string, []byte](r.m, "t")
	var kept []byte
	machine.NewCommand(r.m, "scribble", func(tx *machine.Tx, arg []byte) ([]byte, error) {
		v.Set(tx, arg)
		table.Set(tx, "a", arg)
		arg[0] = 'X'
		v.Get(tx)[1] = 'X'
		for _, row := range table.Ascend(tx) {
			row[1] = 'X'
		}
		kept = arg
		return arg, nil
	})
	argument := []byte("abc")
	result, err := r.space.Call(t.Context(), machine.Request{Operation: "scribble", Key: "k", Argument: argument})
	kept[2] = 'X'
	equal(t, err, nil)
	equal(t, string(argument)+" "+string(result), "abc Xbc")
	equal(t, r.fields(), map[string][]byte{"v": []byte("abc"), "t\x00a": []byte("abc")})
}

func TestMisuseIsNamed(t *testing.T) {
	r := newRig(t)
	v, table := machine.NewValue[float64](r.m, "v"), machine.NewTable[int, int](r.m, "t")
	foreign := machine.NewValue[int](machine.New("other"), "v")

	var kept *machine.Tx
	var next func() (int, int, bool)
	var stop func()
	r.do(func(tx *machine.Tx) {
		table.Set(tx, 1, 1)
		kept = tx
		next, stop = iter.Pull2(table.Ascend(tx))
		next()
	})
	defer stop()
	wantPanic(t, "outside its handler", func() { next() })
	wantError(t, r.try(func(*machine.Tx) error { v.Set(kept, 1); return nil }), machine.ErrPanicked, "outside its handler")

	wantError(t, r.try(func(tx *machine.Tx) error { kept = tx; foreign.Get(tx); return nil }),
		machine.ErrPanicked, `field "v" belongs to machine "other", but a handler of machine "test"`)
	wantPanic(t, "outside its handler", func() { kept.Key() })

	wantError(t, r.try(func(tx *machine.Tx) error { new(machine.Value[int]).Get(tx); return nil }), machine.ErrPanicked, "NewValue")
	wantError(t, r.try(func(tx *machine.Tx) error { v.Set(tx, 1/v.Get(tx)); return nil }), machine.ErrPanicked, `"v" cannot be encoded`)
	r.plant("v", `"text"`)
	wantError(t, r.try(func(tx *machine.Tx) error { v.Get(tx); return nil }), machine.ErrPanicked, "has its type changed?")
}

type callerFunc func(machine.Request) ([]byte, error)

func (f callerFunc) Call(_ context.Context, req machine.Request) ([]byte, error) { return f(req) }

func TestCallBuildsItsRequestAndClassifiesItsFailures(t *testing.T) {
	m := machine.New("m")
	command := machine.NewCommand(m, "c", func(*machine.Tx, []string) (int, error) { return 0, nil })
	query := machine.NewQuery(m, "q", func(*machine.View, none) (int, error) { return 0, nil })
	var sent []machine.Request
	garbled := callerFunc(func(req machine.Request) ([]byte, error) { sent = append(sent, req); return []byte("?"), nil })

	_, err := command.Call(t.Context(), garbled, "a", []string{"x"}, machine.Read(machine.Stale))
	wantError(t, err, calling.ErrUnknownOutcome, "the command ran")
	_, err = query.Call(t.Context(), garbled, "b", none{}, machine.Read(machine.Stale))
	wantError(t, err, calling.ErrNotApplied, "does not decode as int")
	_, err = command.Call(t.Context(), garbled, "c", []string{"\xff"})
	wantError(t, err, calling.ErrNotApplied, "not UTF-8")
	_, err = query.Call(t.Context(), garbled, "d", none{}, machine.Read(9))
	wantError(t, err, calling.ErrNotApplied, "Consistency(9)")
	equal(t, sent, []machine.Request{
		{Machine: "m", Operation: "c", Key: "a", Argument: []byte(`["x"]`)},
		{Machine: "m", Operation: "q", Key: "b", Argument: []byte("{}"), Query: true, Read: machine.Stale},
	})
}

func TestScanGoesOnAfterOneKeysErrorAndEndsAfterItsOwn(t *testing.T) {
	m := machine.New("m")
	v, errOdd, space := machine.NewValue[int](m, "v"), machine.NewError(m, "odd"), machinetest.New(t, m)
	set := machine.NewCommand(m, "set", func(tx *machine.Tx, n int) (none, error) { v.Set(tx, n); return none{}, nil })
	times := machine.NewQuery(m, "times", func(view *machine.View, by int) (int, error) {
		if v.Get(view)%2 == 1 {
			return 0, errOdd
		}
		return v.Get(view) * by, nil
	})
	for i, key := range []string{"a", "b1", "b2", "b3", "b4"} {
		_, err := set.Call(t.Context(), space, key, i)
		equal(t, err, nil)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	for row, err := range times.Scan(ctx, space, machine.Prefix("b"), 10) {
		if got = append(got, fmt.Sprint(row, err)); row.Key == "b2" {
			cancel()
		}
	}
	if want := []string{"{b1 0} odd", "{b2 20} <nil>", "{ 0} not applied: context canceled"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPrefix(t *testing.T) {
	for prefix, end := range map[string]string{"": "", "a": "b", "a\x7f": "a\x80", "a\xff\xff": "b", "\xff": ""} {
		equal(t, machine.Prefix(prefix), machine.Keys{Start: prefix, End: end})
	}
}
