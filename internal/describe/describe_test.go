package describe

import (
	"encoding/json"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

type stamped struct {
	At time.Time `json:"at"`
}

type tree struct {
	stamped
	Small    uint8          `json:"small"`
	Big      int64          `json:"big,string"`
	Blob     []byte         `json:"blob"`
	ByNumber map[int]string `json:"by_number"`
	Address  netip.Addr     `json:"address"`
	Pair     [2]bool        `json:"pair"`
	Left     *tree          `json:"left,omitempty"`
}

func echo[T any](m *machine.Machine, name string) {
	machine.NewQuery(m, name, func(_ *machine.View, arg T) (T, error) { return arg, nil })
}

func valid(t *testing.T, s *jsonschema.Schema, text []byte) error {
	t.Helper()
	resolved, err := s.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(value)
}

func operation(m *machine.Machine, name string) (Operation, *definition.Operation) {
	engine := (*definition.Machine)(m)
	all := Of(engine).Operations
	return all[slices.IndexFunc(all, func(op Operation) bool { return op.Name == name })], engine.Operation([]byte(name))
}

func TestSchemasAgreeWithWhatOperationsTakeAndReturn(t *testing.T) {
	m := machine.New("m")
	echo[tree](m, "tree")
	echo[[]byte](m, "raw")
	echo[*sharddpb.Parcel](m, "proto")
	for name, arguments := range map[string][]string{
		"tree": {
			`{}`, `{"small":255,"big":"7","blob":"/w==","by_number":{"1":"a"},"address":"::1","pair":[true,false],"left":{"small":1}}`,
			`{"at":"2030-01-31T09:00:00Z","left":null}`, `{"small":256}`, `{"big":7}`, `{"other":1}`, `{"pair":[true]}`, `{"small":null}`, `[]`,
		},
		"raw":   {`"text"`, `{"base64":"/w=="}`, `5`, `{}`},
		"proto": {`{"id":5,"read":"READ_LOG","scan":{"keyStart":"/w==","limit":3}}`, `{"read":"READ_NONE"}`, `{"scan":{"x":1}}`},
	} {
		described, op := operation(m, name)
		for _, argument := range arguments {
			encoded, refused := op.ArgumentFromJSON([]byte(argument))
			if invalid := valid(t, described.Argument, []byte(argument)); (invalid == nil) != (refused == nil) {
				t.Errorf("%s: the operation says %v, and its schema %v", argument, refused, invalid)
			}
			if refused != nil {
				continue
			}
			result, _ := op.ResultToJSON(encoded)
			if err := valid(t, described.Result, result); err != nil {
				t.Errorf("%s: %v", result, err)
			}
		}
	}
}

func TestATypeWithItsOwnJSONCanGiveItsShape(t *testing.T) {
	get, _ := operation(kv.Machine, "get")
	if err := valid(t, get.Result, []byte(`{"value":"a","revision":7}`)); err != nil {
		t.Error(err)
	}
	if valid(t, get.Result, []byte(`{"value":"a","revision":"7"}`)) == nil {
		t.Error("the schema allows a revision that is no number")
	}
}

func TestAllOfAMachineIsListed(t *testing.T) {
	m := machine.New("m", machine.Version(2))
	machine.NewCommand(m, "add", func(*machine.Tx, bool) (int, error) { return 0, nil }, machine.Since(2))
	machine.NewTable[int, bool](m, "rows")
	machine.NewTimer(m, "tick", func(*machine.Tx) error { return nil })
	_ = machine.NewError(m, "full")
	const want = `{"name":"m","version":2,` +
		`"operations":[{"name":"add","kind":"command","since":2,"argument":{"type":"boolean"},"result":{"type":"integer"}}],` +
		`"fields":[{"name":"rows","kind":"table","key":{"type":"integer"},"value":{"type":"boolean"}}],"timers":["tick"],"errors":["full"]}`
	if got, err := json.Marshal(Of((*definition.Machine)(m))); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
