package machine

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

type plainInner struct {
	E int16
}

type plainSample struct {
	plainInner
	I      int8
	U      uint64
	F      float32
	B      bool
	S      string `json:"s_s,omitempty"`
	Bytes  []byte
	Time   time.Time `json:",omitzero"`
	Pair   [2]int
	List   []*float64
	ByName map[string]plainInner
	ByID   map[uint8]string
	Next   *plainSample
	Left   int `json:"-"`
}

// anyJSON draws texts that are often near to a plainSample, and often just wrong.
func anyJSON(t *rapid.T, depth int) string {
	names := strings.Fields(`E I U F B s_s ss S_S Bytes Time Pair List ByName ByID Next Left - i \u0049 0 -0 1 01 +1 256 plainInner`)
	scalars := strings.Fields(`null true 0 -0 1 -1 127 128 1.0 1e2 0.1 1e39 1e-60 18446744073709551615 18446744073709551616 01 "" "1"
		"YQ==" "YR==" "YQ" "Y\nQ==" "\ud83d" "\ud83d\ude00" "é" "null" "2030-01-31T09:00:00Z" "2030-01-31T09:00:00.5+01:00"
		"2030-01-31T9:00:00Z" "2030-01-31T09:00:00,5Z" "2030-01-31T09:00:00+00:00" "2030-01-31T09:00:00\u005a" [1,2] 1} ` + "\"\xff\"")
	var parts []string
	switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
	case depth == 0 || kind == 0 && depth < 3:
		for range rapid.IntRange(0, 2).Draw(t, "members") {
			parts = append(parts, `"`+rapid.SampledFrom(names).Draw(t, "name")+`":`+anyJSON(t, depth+1))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case kind == 1 && depth < 3:
		for range rapid.IntRange(0, 3).Draw(t, "elements") {
			parts = append(parts, anyJSON(t, depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case kind == 2:
		return rapid.SampledFrom(scalars[:5]).Draw(t, "usual")
	default:
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
}

func TestPlainDecodingTakesOnlyWhatEncodingJSONReadsAlike(t *testing.T) {
	decode, taken := plainDecoder[plainSample](), 0
	rapid.Check(t, func(t *rapid.T) {
		for range 200 {
			text := []byte(anyJSON(t, 0))
			got, ok := decode(text)
			if !ok {
				continue
			}
			if !reflect.DeepEqual(got, plainSample{}) {
				taken++
			}
			if want, err := decodeJSON[plainSample](text, strict); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s was read as %+v, and encoding/json gives %+v, %v", text, got, want, err)
			}
		}
	})
	if taken == 0 {
		t.Error("it took no text that holds anything")
	}
}

func TestTypesThatTheVersionsOfJSONReadDifferentlyAreNotPlain(t *testing.T) {
	type octet byte
	for _, v := range []any{
		[4]byte{}, []octet{}, time.Second, json.Number(""), json.RawMessage{}, map[time.Time]int{},
		struct {
			N int `json:",string"`
		}{},
		struct {
			M map[string]int `json:",inline"`
		}{},
	} {
		if (plainTypes{}).has(reflect.TypeOf(v)) {
			t.Errorf("%T passes for plain", v)
		}
	}
}

// oneField is a key with one field.
type oneField struct {
	definition.Store
	runsOnce bool
	value    []byte
}

func (s *oneField) RunsOnce() bool             { return s.runsOnce }
func (s *oneField) Get(string) ([]byte, bool)  { return s.value, s.value != nil }
func (s *oneField) Set(_ string, value []byte) { s.value = value }

// BenchmarkPlainStructs measures all that the SDK does for one write of 128 bytes to the bench's machine of orders.
func BenchmarkPlainStructs(b *testing.B) {
	type order struct {
		ID       uint64
		Customer string
		Note     []byte
	}
	type account struct {
		Placed int
		Last   order
	}
	m := New("orders")
	field := NewValue[account](m, "account")
	place := NewCommand(m, "place", func(tx *Tx, o order) (int, error) {
		placed := field.Get(tx).Placed + 1
		field.Set(tx, account{placed, o})
		return placed, nil
	})
	arg := order{1 << 62, strings.Repeat("c", 32), make([]byte, 104)}
	for _, c := range []struct {
		name     string
		replicas []oneField
	}{{"three replicas run it", make([]oneField, 3)}, {"one runs it", make([]oneField, 1)}, {"runs once", []oneField{{runsOnce: true}}}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				request, err := place.op.request(arg, nil)
				var result wire.Result
				for i := range c.replicas {
					result = place.op.run(&c.replicas[i], request.Argument)
				}
				if _, errAnswer := place.op.answer(result.Value); err != nil || errAnswer != nil {
					b.Fatal(err, errAnswer)
				}
			}
		})
	}
}
