package machine_test

import (
	"encoding/json"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
)

type (
	spot struct {
		X int `json:",omitempty"`
	}
	// Extra is exported, as an embedded pointer must be.
	Extra struct {
		Tag    string
		Hidden spot `json:",omitzero"`
	}
	// renamer reads its one member under an earlier name too.
	renamer struct{ N int }

	profile struct {
		*Extra
		Name   string          `json:"name,omitempty"`
		Secret int             `json:"-"`
		Home   spot            `json:",omitzero"`
		Work   *spot           `json:",omitempty"`
		Places map[string]spot `json:",omitempty"`
		Trail  []spot          `json:",omitempty"`
		Own    *renamer        `json:",omitempty"`
		Next   *profile        `json:",omitempty"`
	}
)

func (r *renamer) UnmarshalJSON(text []byte) error {
	var forms struct{ N, Old int }
	err := json.Unmarshal(text, &forms)
	r.N = forms.N + forms.Old
	return err
}

func TestSetKeepsUnknownMembers(t *testing.T) {
	for name, c := range map[string]struct {
		stored string
		set    profile
		want   string
	}{
		"none":             {`{"name":"a"}`, profile{Name: "b"}, `{"name":"b"}`},
		"verbatim":         {` { "A" : 1e400 , "name":"a", "\u0042":["<",{}] }`, profile{Name: "b"}, `{"name":"b","A" : 1e400,"\u0042":["<",{}]}`},
		"omitted":          {`{"name":"a","New":1}`, profile{}, `{"New":1}`},
		"letter case":      {`{"NAME":"a","home":{"x":1,"Y":2}}`, profile{Home: spot{3}}, `{"Home":{"X":3,"Y":2}}`},
		"a field left out": {`{"Secret":1}`, profile{Secret: 2}, `{"Secret":1}`},
		"omitzero":         {`{"Home":{"X":1,"Y":2}}`, profile{}, `{"Home":{"Y":2}}`},
		"pointer":          {`{"Work":{"X":1,"Y":2}}`, profile{Work: &spot{}}, `{"Work":{"Y":2}}`},
		"pointer cleared":  {`{"Work":{"X":1,"Y":2}}`, profile{}, `{}`},
		"was null":         {`{"Work":null,"New":1}`, profile{Work: &spot{1}}, `{"Work":{"X":1},"New":1}`},
		"embedded":         {`{"Tag":"a","Hidden":{"Y":2},"New":1}`, profile{Extra: &Extra{Tag: "b"}}, `{"Tag":"b","Hidden":{"Y":2},"New":1}`},
		"embedded cleared": {`{"Tag":"a","Hidden":{"Y":2}}`, profile{}, `{}`},
		"map": {`{"Places":{"a":{"Y":1},"b":{"Y":2},"C":{"Y":3}}}`, profile{Places: map[string]spot{"a": {5}, "c": {6}}},
			`{"Places":{"a":{"X":5,"Y":1},"c":{"X":6}}}`},
		"slice":       {`{"Trail":[{"X":1,"Y":2}]}`, profile{Trail: []spot{{1}}}, `{"Trail":[{"X":1}]}`},
		"own methods": {`{"Own":{"Old":1}}`, profile{Own: &renamer{1}}, `{"Own":{"N":1}}`},
		"recursive":   {`{"Next":{"Next":{"New":1}}}`, profile{Next: &profile{Next: &profile{}}}, `{"Next":{"Next":{"New":1}}}`},
	} {
		for _, reads := range []bool{false, true} {
			r := newRig(t)
			value, table := machine.NewValue[profile](r.m, "v"), machine.NewTable[string, *profile](r.m, "t")
			r.plant("v", c.stored)
			r.plant("t\x00row", c.stored)
			r.do(func(tx *machine.Tx) {
				if reads {
					value.Get(tx)
					for range table.Ascend(tx) {
					}
				}
				for range 2 {
					value.Set(tx, c.set)
					table.Set(tx, "row", &c.set)
				}
			})
			for field, got := range r.fields() {
				if string(got) != c.want {
					t.Errorf("%s, with reads %t: %q is %s, want %s", name, reads, field, got, c.want)
				}
			}
		}
	}
}

func TestSetReplacesWhatIsNoObject(t *testing.T) {
	r := newRig(t)
	value := machine.NewValue[profile](r.m, "v")
	for _, stored := range []string{``, `7`, `[{"New":1}]`, `{"New":1`, `{"New":`, `{"New":[1,}`, `{"Home":{"Y":tru}}`, "\x08\x01"} {
		r.plant("v", stored)
		r.do(func(tx *machine.Tx) { value.Set(tx, profile{Name: "b"}) })
		equal(t, string(r.fields()["v"]), `{"name":"b"}`)
	}
}

func TestAnEmptyStructKeepsUnknownMembers(t *testing.T) {
	r := newRig(t)
	set := machine.NewTable[string, none](r.m, "t")
	r.plant("t\x00row", `{"Since":1}`)
	r.do(func(tx *machine.Tx) { set.Set(tx, "row", set.Get(tx, "row")) })
	equal(t, string(r.fields()["t\x00row"]), `{"Since":1}`)
}

func TestDeletionDropsUnknownMembers(t *testing.T) {
	r := newRig(t)
	value := machine.NewValue[spot](r.m, "v")
	for _, remove := range []func(*machine.Tx){value.Delete, (*machine.Tx).DeleteKey} {
		r.plant("v", `{"X":1,"Y":2}`)
		r.do(func(tx *machine.Tx) {
			was := value.Get(tx)
			remove(tx)
			value.Set(tx, was)
		})
		equal(t, string(r.fields()["v"]), `{"X":1}`)
	}
}

// watchedStore counts reads, and says whether every replica runs the handler.
type watchedStore struct {
	definition.Store
	everywhere bool
	gets       int
}

func (s *watchedStore) RunsOnce() bool { return !s.everywhere }

func (s *watchedStore) Get(field string) ([]byte, bool) {
	s.gets++
	return s.Store.Get(field)
}

// through runs one of the rig's commands on a watched store.
func (r *rig) through(s *watchedStore, operation string, argument []byte) (result wire.Result) {
	r.raw(func(store definition.Store) {
		s.Store = store
		result = (*definition.Machine)(r.m).Operation([]byte(operation)).Run(s, argument)
	})
	return result
}

func TestSetReadsNothingMoreAfterAGetThatKnewAll(t *testing.T) {
	r := newRig(t)
	plain, other := machine.NewValue[spot](r.m, "plain"), machine.NewValue[profile](r.m, "other")
	count := machine.NewValue[int](r.m, "count")
	r.handler = func(tx *machine.Tx) error {
		a, b := plain.Get(tx), other.Get(tx)
		plain.Set(tx, a)
		other.Set(tx, b)
		count.Set(tx, 1)
		return nil
	}
	for range 2 {
		s := &watchedStore{}
		equal(t, r.through(s, "run", []byte("{}")).Status, wire.OK)
		equal(t, s.gets, 2)
	}
}

// The replicas of the first release drop them, and all must store the same bytes.
func TestUnknownMembersAreDroppedWhereEveryReplicaRunsTheHandler(t *testing.T) {
	r := newRig(t)
	value := machine.NewValue[spot](r.m, "v")
	r.plant("v", `{"X":1,"Y":2}`)
	r.handler = func(tx *machine.Tx) error { value.Set(tx, value.Get(tx)); return nil }
	r.through(&watchedStore{everywhere: true}, "run", []byte("{}"))
	equal(t, string(r.fields()["v"]), `{"X":1}`)
}

// withUnknown gives a message a field that its type lacks.
func withUnknown[M proto.Message](m M, value uint64) M {
	m.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), value))
	return m
}

func marshal(t *testing.T, m proto.Message) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	equal(t, err, nil)
	return data
}

func TestSetKeepsUnknownProtobufFields(t *testing.T) {
	type fields = map[string]*structpb.Value
	number := structpb.NewNumberValue
	list := func(v *structpb.Value) *structpb.ListValue { return &structpb.ListValue{Values: []*structpb.Value{v}} }
	stored := marshal(t, withUnknown(&structpb.Struct{Fields: fields{
		"stays": withUnknown(number(1), 2),
		"goes":  withUnknown(number(1), 3),
		"list":  structpb.NewListValue(withUnknown(list(withUnknown(number(1), 4)), 5)),
	}}, 1))
	r := newRig(t)
	value := machine.NewValue[*structpb.Struct](r.m, "v")

	r.plant("v", string(stored))
	r.do(func(tx *machine.Tx) { value.Set(tx, value.Get(tx)) })
	equal(t, r.fields()["v"], stored)

	fresh := &structpb.Struct{Fields: fields{"stays": number(7), "list": structpb.NewListValue(list(number(8)))}}
	before := marshal(t, fresh)
	r.do(func(tx *machine.Tx) { value.Set(tx, fresh) })
	equal(t, r.fields()["v"], marshal(t, withUnknown(&structpb.Struct{Fields: fields{
		"stays": withUnknown(number(7), 2),
		"list":  structpb.NewListValue(withUnknown(list(number(8)), 5)),
	}}, 1)))
	equal(t, marshal(t, fresh), before)
}

func TestAnArgumentWithAnUnknownMemberIsNotApplied(t *testing.T) {
	_, err := newEcho[spot](t).raw(`{"X":1,"Depth":2}`)
	wantError(t, err, calling.ErrNotApplied, `unknown field "Depth"`)
	_, err = newEcho[profile](t).raw(`{"Trail":[{"Depth":2}]}`)
	wantError(t, err, calling.ErrNotApplied, `unknown field "Depth"`)

	argument := marshal(t, &structpb.ListValue{Values: []*structpb.Value{withUnknown(structpb.NewNullValue(), 1)}})
	_, err = newEcho[*structpb.ListValue](t).raw(string(argument))
	wantError(t, err, calling.ErrNotApplied, "unknown field 99 of protobuf google.protobuf.Value")

	// The first release takes such a message, so its replicas do.
	r := newRig(t)
	machine.NewCommand(r.m, "take", func(*machine.Tx, *structpb.ListValue) (none, error) { return none{}, nil })
	equal(t, r.through(&watchedStore{everywhere: true}, "take", argument).Status, wire.OK)
}
