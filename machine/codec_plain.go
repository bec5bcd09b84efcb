package machine

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/shardd/shardd/internal/strictjson"
)

// The second version of encoding/json decodes in one pass, where the first makes two. For a plain type it takes
// less than the first does, and makes the same value of whatever it takes. So it may be tried first, as long as the
// first version has the last word on anything that it refuses. BenchmarkPlainStructs shows the gain.

// plainDecoder returns the decodeExact of a plain type, and nil for any other.
func plainDecoder[T any]() func([]byte) (T, bool) {
	types := plainTypes{}
	if !types.has(reflect.TypeFor[T]()) {
		return nil
	}
	hasTime := types[reflect.TypeFor[time.Time]()]
	options := []jsonv2.Options{jsonv2.RejectUnknownMembers(true)}
	return func(text []byte) (v T, ok bool) {
		// Only the second version takes an escape inside a time.
		if hasTime && bytes.Contains(text, []byte(`\u`)) {
			return v, false
		}
		err := jsonv2.Unmarshal(text, &v, options...)
		return v, err == nil
	}
}

// plainTypes is the types already met, which ends the walk of a recursive one.
type plainTypes map[reflect.Type]bool

// has reports whether both versions of encoding/json give t the same form.
func (seen plainTypes) has(t reflect.Type) bool {
	met := seen[t]
	seen[t] = true
	if met || t == reflect.TypeFor[time.Time]() {
		return true
	}
	if readsItself(t) || implements[jsonv2.UnmarshalerFrom](reflect.PointerTo(t)) {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer:
		return seen.has(t.Elem())
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()
		}
		return seen.has(t.Elem())
	case reflect.Map:
		return t.Key().Kind() != reflect.Struct && seen.has(t.Key()) && seen.has(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Tag.Get("json") != "-" && (!hasPlainTag(f) || !seen.has(f.Type)) {
				return false
			}
		}
		return true
	default:
		return t != reflect.TypeFor[time.Duration]() && t != reflect.TypeFor[json.Number]()
	}
}

func hasPlainTag(f reflect.StructField) bool {
	parts := strings.Split(f.Tag.Get("json"), ",")
	for _, option := range parts[1:] {
		if option != "omitempty" && option != "omitzero" {
			return false
		}
	}
	return parts[0] == strictjson.TagName(f)
}

// readsItself reports whether encoding/json leaves the decoding of t to a method.
func readsItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](reflect.PointerTo(t)) || readsText(t)
}

func readsText(t reflect.Type) bool {
	return implements[encoding.TextUnmarshaler](reflect.PointerTo(t))
}
