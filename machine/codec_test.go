package machine_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

// echo is a machine whose one query returns its argument.
type echo[T any] struct {
	t     *testing.T
	space *machinetest.Space
	query *machine.Query[T, T]
}

func newEcho[T any](t *testing.T) echo[T] {
	m := machine.New("m")
	return echo[T]{t, machinetest.New(t, m), machine.NewQuery(m, "echo", func(_ *machine.View, v T) (T, error) { return v, nil })}
}

func (e echo[T]) raw(argument string) (string, error) {
	result, err := e.space.Call(e.t.Context(), machine.Request{Operation: "echo", Query: true, Argument: []byte(argument)})
	return string(result), err
}

func (e echo[T]) json(text string) (string, error) {
	result, err := e.space.CallJSON(e.t.Context(), "k", "echo", []byte(text))
	return string(result), err
}

func roundTrip[T any](t *testing.T, v T) {
	t.Helper()
	e := newEcho[T](t)
	got, err := e.query.Call(t.Context(), e.space, "k", v)
	equal(t, err, nil)
	equal(t, got, v)
}

type (
	point struct{ X, Y int }
	tree  struct {
		point
		Kids  []*tree
		When  time.Time
		Hosts map[netip.Addr]*big.Int
		Cache func() `json:"-"`
	}
	oneWay  struct{}
	touchy  struct{}
	looping struct{ *Looping }
	Looping struct{ *Looping }
)

func (oneWay) MarshalJSON() ([]byte, error) { return []byte("1"), nil }
func (*touchy) UnmarshalJSON([]byte) error  { panic("boom") }

func TestValuesMakeTheRoundTrip(t *testing.T) {
	roundTrip(t, "\xff\x00")
	roundTrip(t, []byte{0xff, 0})
	roundTrip(t, none{})
	roundTrip(t, int64(math.MinInt64))
	roundTrip(t, uint64(math.MaxUint64))
	roundTrip(t, []string{"\ufffd", `\ufffd`, "<&>"})
	roundTrip(t, json.RawMessage(`"\ufffd"`))
	roundTrip(t, &tree{
		point: point{1, 2}, Kids: []*tree{{}, nil}, When: time.Unix(5, 0).UTC(),
		Hosts: map[netip.Addr]*big.Int{netip.IPv6Loopback(): big.NewInt(7)},
	})
}

func refused[T any](t *testing.T, text string) {
	t.Helper()
	wantPanic(t, text, func() { machine.NewValue[T](machine.New("m"), "v") })
}

func TestTypesThatCannotMakeTheRoundTripAreRefused(t *testing.T) {
	refused[any](t, "is an interface")
	refused[proto.Message](t, "is an interface")
	refused[map[string][]struct{ Err error }](t, "in field Err: error is an interface")
	refused[struct{ hidden int }](t, "field hidden is unexported")
	refused[looping](t, "two fields")
	refused[struct {
		point
		X int
	}](t, `named "X"`)
	refused[chan int](t, "JSON cannot hold")
	refused[[]complex64](t, "JSON cannot hold")
	refused[map[point]int](t, "cannot key a JSON object")
	refused[map[string]big.Int](t, "only through a pointer")
	refused[oneWay](t, "no UnmarshalJSON")
	refused[[]*durationpb.Duration](t, "is a protobuf message")
	refused[*dynamicpb.Message](t, "generated type")
}

// agreesWithJSON checks a fast path against encoding/json.
func agreesWithJSON[T any](t *testing.T) {
	e := newEcho[T](t)
	for _, text := range []string{
		"0", "7", "-7", "-0", "-", "+1", "01", "-01", " 12 ", "1.0", "1e2", "1_0", "12x", "1 2", "", "null", `"1"`, "{}", "{ }", "{}{}",
		"2147483647", "2147483648", "-2147483649", "4294967296", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "-9223372036854775809", "18446744073709551615", "18446744073709551616",
	} {
		var v T
		wantErr := json.Unmarshal([]byte(text), &v)
		want, _ := json.Marshal(v)
		if got, err := e.raw(text); (err != nil) != (wantErr != nil) || err == nil && got != string(want) {
			t.Errorf("%T from %q: got %q, %v; encoding/json has %q, %v", v, text, got, err, want, wantErr)
		}
	}
}

func TestFastPathsAgreeWithJSON(t *testing.T) {
	for _, check := range []func(*testing.T){
		agreesWithJSON[none], agreesWithJSON[int], agreesWithJSON[int32], agreesWithJSON[int64],
		agreesWithJSON[uint], agreesWithJSON[uint32], agreesWithJSON[uint64],
	} {
		check(t)
	}
}

func TestArgumentsAreDecodedStrictly(t *testing.T) {
	e := newEcho[point](t)
	for text, want := range map[string]string{
		`{"Z":1}`: `unknown field "Z"`, `{"X":1}}`: "more text follows", "{\"\xff\":1}": "not UTF-8",
	} {
		_, err := e.raw(text)
		wantError(t, err, calling.ErrNotApplied, want)
		_, err = e.json(text)
		wantError(t, err, nil, want)
	}
	_, err := e.raw(`{"X":"1"}`)
	wantError(t, err, calling.ErrNotApplied, "cannot unmarshal")
}

func TestAStoredStructMayLoseAField(t *testing.T) {
	r := newRig(t)
	v := machine.NewValue[point](r.m, "v")
	r.do(func(tx *machine.Tx) { v.Set(tx, point{}) })
	r.plant("v", `{"X":1,"Z":3}`)
	r.do(func(tx *machine.Tx) { equal(t, v.Get(tx), point{X: 1}) })
}

func TestProtobufIsDeterministic(t *testing.T) {
	e := newEcho[*structpb.Struct](t)
	message, err := structpb.NewStruct(map[string]any{"a": 1, "b": 2, "c": 3, "d": 4, "e": 5})
	equal(t, err, nil)
	want, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	for range 20 {
		shuffled, _ := proto.Marshal(message)
		got, _ := e.raw(string(shuffled))
		equal(t, got, string(want))
	}
	_, err = e.raw("\xff")
	wantError(t, err, calling.ErrNotApplied, "not a valid protobuf google.protobuf.Struct")
}

func TestCallsInJSON(t *testing.T) {
	for _, c := range []struct {
		call              func(string) (string, error)
		text, want, error string
	}{
		{call: newEcho[[]byte](t).json, text: `"a<b"`, want: `"a<b"`},
		{call: newEcho[[]byte](t).json, text: `{"base64": "aGk="}`, want: `"hi"`},
		{call: newEcho[string](t).json, text: `{"base64": "/w=="}`, want: `{"base64":"/w=="}`},
		{call: newEcho[string](t).json, text: `hello`, error: "with its quotes"},
		{call: newEcho[string](t).json, text: ``, error: "needs an argument"},
		{call: newEcho[int](t).json, text: " 5\n", want: `5`},
		{call: newEcho[int](t).json, text: ``, error: "needs an argument"},
		{call: newEcho[none](t).json, text: ``, want: `{}`},
		{call: newEcho[*structpb.Struct](t).json, text: `{"b": 1, "a": [true]}`, want: `{"a":[true],"b":1}`},
		{call: newEcho[touchy](t).json, text: `1`, error: "panicked: boom"},
	} {
		got, err := c.call(c.text)
		equal(t, got, c.want)
		if c.error != "" {
			wantError(t, err, nil, c.error)
		}
	}
}

func wantNull[T any](t *testing.T, taken bool) {
	t.Helper()
	result, err := newEcho[T](t).space.CallJSON(t.Context(), "k", "echo", []byte(" null\n"))
	if taken && string(result) != "null" || !taken && (err == nil || !strings.Contains(err.Error(), `the argument of "echo"`)) {
		t.Errorf("null as a %v gave %q, %v", reflect.TypeFor[T](), result, err)
	}
}

func TestNullIsAnArgumentOnlyOfATypeThatHasIt(t *testing.T) {
	wantNull[int64](t, false)
	wantNull[float64](t, false)
	wantNull[bool](t, false)
	wantNull[string](t, false)
	wantNull[time.Time](t, false)
	wantNull[struct{ Amount int }](t, false)
	wantNull[*int](t, true)
	wantNull[[]string](t, true)
	wantNull[map[string]int](t, true)

	// A log may hold one, and every build must apply it alike.
	request := machine.Request{Operation: "echo", Key: "k", Query: true, Argument: []byte("null")}
	if result, err := newEcho[int64](t).space.Call(t.Context(), request); string(result) != "0" {
		t.Errorf("an encoded null gave %q, %v", result, err)
	}
}
