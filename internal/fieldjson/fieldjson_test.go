package fieldjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/machine"
)

type order struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

// pair packs a byte that its JSON leaves out.
type pair struct {
	Shown  byte
	hidden byte
}

func (p *pair) AppendPacked(dst []byte) []byte { return append(dst, p.Shown, p.hidden) }

func (p *pair) Unpack(data []byte) error {
	if len(data) > 2 {
		return errors.New("too long")
	}
	p.Shown, p.hidden = data[0], data[1] // It panics on short data.
	return nil
}

func shop() *definition.Machine {
	m := machine.New("shop")
	machine.NewValue[int](m, "count")
	machine.NewValue[[]byte](m, "blob")
	machine.NewValue[order](m, "order")
	machine.NewValue[pair](m, "pair")
	machine.NewValue[map[string]string](m, "map")
	machine.NewValue[*durationpb.Duration](m, "proto")
	machine.NewTable[int8, string](m, "lines")
	machine.NewTable[string, bool](m, "tags")
	return (*definition.Machine)(m)
}

func sameFields(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(a, b Field) bool { return a.Name == b.Name && bytes.Equal(a.Value, b.Value) })
}

func fieldsOf(namesAndValues ...string) (fields []Field) {
	for both := range slices.Chunk(namesAndValues, 2) {
		fields = append(fields, Field{both[0], []byte(both[1])})
	}
	return fields
}

func TestSpellings(t *testing.T) {
	for want, fields := range map[string][]Field{
		`{}`: nil,
		`{"count":2,"lines":{"-1":"tea","2":"rice"}}`: fieldsOf("lines\x00\x81\x02", "rice", "count", "2", "lines\x00\x7f", "tea"),
		`{"blob":{"base64":"/w=="}}`:                  fieldsOf("blob", "\xff"),
		`{"order":{"item":"<tea>","newer":1}}`:        fieldsOf("order", `{"item":"<tea>","newer":1}`),
		`{"pair":{"Shown":7}}`:                        fieldsOf("pair", "\x07\x00"),
		`{"pair":{"$stored":"ab"}}`:                   fieldsOf("pair", "ab"),
		`{"proto":"3s"}`:                              fieldsOf("proto", "\x08\x03"),
		`{"gone\u0000k":{"$stored":"1"}}`:             fieldsOf("gone\x00k", "1"),
		`{"tags":{"$base64:/w==":true}}`:              fieldsOf("tags\x00\xff", "true"),
	} {
		if got := Append(nil, shop(), fields); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const want = `{"count":null,"lines":{"2":null}}`
	if got := AppendNames(nil, shop(), []string{"lines\x00\x81\x02", "count"}); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnythingStoredComesBackExactly(t *testing.T) {
	m := shop()
	orAny := func(usual ...string) *rapid.Generator[string] {
		anyBytes := rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 4), func(b []byte) string { return string(b) })
		return rapid.OneOf(rapid.SampledFrom(usual), anyBytes)
	}
	keys := orAny("", "\x80", "\x81\x05", "\x81\x00", "\x82\x01\x00", "5", "$base64:", "$base64:/w==", "\xff")
	values := orAny("", "2", " 2", "true", "null", `"x"`, `"\u0078"`, `{"item":"a"}`, `{"item":"a","item":"b"}`, `{"newer":1}`,
		`{"$stored":"x"}`, `{"\u0024stored":"x"}`, `{"$stored":"x","y":"z"}`, `{"base64":"/w=="}`, "\x08\x03", "\x08\x03\x18\x01", "\x07\x00", "{")
	field := rapid.Custom(func(t *rapid.T) Field {
		name := rapid.SampledFrom(append(m.Claimed("field"), "gone", "$base64:", "\xff")).Draw(t, "name")
		if rapid.Bool().Draw(t, "row") {
			name += "\x00" + keys.Draw(t, "key")
		}
		return Field{name, []byte(values.Draw(t, "value"))}
	})
	check := func(t *rapid.T, fields []Field) {
		o := Begin(nil, m)
		for _, f := range fields {
			o.Add(f.Name, f.Value)
		}
		text := o.End()
		back, err := Parse(m, text, Trust(o.Unknown()))
		if err != nil || !json.Valid(text) || !sameFields(back, fields) {
			t.Fatalf("%q became %s, and then %q, %v", fields, text, back, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SliceOfNDistinct(field, 0, 40, func(f Field) string { return f.Name }).Draw(t, "fields")
		slices.SortFunc(fields, byName)
		check(t, fields)
		for i := range fields {
			check(t, fields[i:i+1])
		}
	})
}

func TestLargeTextDoesNotBloat(t *testing.T) {
	fields := []Field{{"blob", make([]byte, largeBytes)}}
	text := Append(nil, shop(), fields)
	if back, err := Parse(shop(), text, KnownOnly); err != nil || !sameFields(back, fields) || len(text) > 2*largeBytes {
		t.Errorf("%d bytes of JSON, %v", len(text), err)
	}
}

func TestSlipsAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                                      "must be an object",
		`{"cont":2}`:                              `has no field "cont"; its fields: blob, count`,
		`{"count":"2"}`:                           `field "count": it must be a whole number`,
		`{"count":1,"count":2}`:                   "given twice",
		`{"order":{"itme":"a"}}`:                  `unknown field "itme"`,
		`{"lines":["tea"]}`:                       "is a table",
		`{"lines":{"01":"tea"}}`:                  `"01" is no key`,
		`{"lines":{"300":"tea"}}`:                 "fits int8",
		`{"lines":{"1":5}}`:                       `field "lines": row "1": give a JSON string`,
		`{"pair":{"$stored":""}}`:                 "panicked",
		`{"pair":{"$stored":"abc"}}`:              "too long",
		`{"tags":{"a":true,"$base64:YQ==":true}}`: "two spellings",
	} {
		if _, err := Parse(shop(), []byte(text), KnownOnly); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
