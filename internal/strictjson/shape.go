package strictjson

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
)

// kind is how encoding/json reads a type.
type kind uint8

const (
	// anything is an interface or a json.RawMessage, which holds whatever it is given.
	anything kind = iota
	// custom is a type with an UnmarshalJSON method, so only it knows its members.
	custom
	// scalar is a boolean, a number, a string, or a type with an UnmarshalText method.
	scalar
	// timeSpan is a string or a custom type in a field with the tag `machine:"duration"`.
	timeSpan
	// quoted is a scalar in a field with the option ",string".
	quoted
	pointer
	slice
	array
	dictionary
	object
)

// shape is what a walk needs to know about a Go type. It does not change once it is made.
type shape struct {
	kind kind
	t    reflect.Type
	// element is the shape of what a pointer, a slice, an array or a dictionary holds.
	element *shape
	// members are an object's. Those of an embedded struct follow the outer struct's own.
	members []member
}

type member struct {
	name  string
	shape *shape
}

// shapes holds the shape of each type that has been met, which ends the walk of a recursive one.
type shapes map[reflect.Type]*shape

func (known shapes) of(t reflect.Type) *shape {
	if s, ok := known[t]; ok {
		return s
	}
	s := &shape{kind: kindOf(t), t: t}
	known[t] = s
	switch s.kind {
	case pointer, slice, array, dictionary:
		s.element = known.of(t.Elem())
	case object:
		s.members = known.members(t)
	}
	return s
}

func kindOf(t reflect.Type) kind {
	switch {
	case t.Kind() == reflect.Interface, t == reflect.TypeFor[json.RawMessage]():
		return anything
	case t.Kind() == reflect.Pointer:
		return pointer
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return custom
	case readsText(t):
		return scalar
	case t.Kind() == reflect.Slice:
		return slice
	case t.Kind() == reflect.Array:
		return array
	case t.Kind() == reflect.Map:
		return dictionary
	case t.Kind() == reflect.Struct:
		return object
	default:
		return scalar
	}
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (known shapes) members(t reflect.Type) (members []member) {
	for _, f := range Fields(t) {
		members = append(members, member{f.Member, known.ofField(f)})
	}
	return members
}

func (known shapes) ofField(f Field) *shape {
	s := known.of(f.Type)
	switch {
	case f.Tag.Get("machine") == "duration":
		return retyped(s, timeSpan)
	case f.Quoted():
		return retyped(s, quoted)
	default:
		return s
	}
}

// retyped returns the shape of a field whose tag gives it, or what it points to, another kind.
func retyped(s *shape, k kind) *shape {
	if s.kind == pointer {
		return &shape{kind: pointer, t: s.t, element: &shape{kind: k, t: s.t.Elem()}}
	}
	return &shape{kind: k, t: s.t}
}

// isQuotable reports whether the option ",string" has an effect on a field of type t.
func isQuotable(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return kindOf(t) == scalar && !readsText(t)
}

// TagName returns the name that a field's tag gives it in JSON. It is empty if the tag gives none,
// or one that encoding/json passes over for the characters in it.
func TagName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	for _, r := range name {
		punctuation := ' ' <= r && r <= '~' && !strings.ContainsRune("\"'`\\", r)
		if !punctuation && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return ""
		}
	}
	return name
}

// find returns the index of the member that encoding/json would set for name, or -1.
func (s *shape) find(name string) int {
	if i := slices.IndexFunc(s.members, func(m member) bool { return m.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.members, func(m member) bool { return strings.EqualFold(m.name, name) })
}

// hasNull reports whether null is a value of the type. encoding/json takes it for zero in any other.
func (s *shape) hasNull() bool {
	if s.kind != custom {
		nilable := []reflect.Kind{reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map}
		return slices.Contains(nilable, s.t.Kind())
	}
	value := reflect.New(s.t)
	if json.Unmarshal([]byte("null"), value.Interface()) != nil {
		return false
	}
	if !value.Elem().IsZero() {
		return true
	}
	text, err := json.Marshal(value.Interface())
	return err == nil && string(text) == "null"
}

// String says what to send, in the terms of JSON.
func (s *shape) String() string {
	switch s.kind {
	case pointer:
		return s.element.String()
	case scalar:
		return describeScalar(s.t)
	case timeSpan:
		return `a time with its unit, such as "500ms", "10s" or "7d"`
	case quoted:
		return "a string that holds " + describeScalar(s.t)
	case slice:
		if s.t.Elem().Kind() == reflect.Uint8 {
			return "a string in standard base64"
		}
		return "an array"
	case array:
		return fmt.Sprintf("an array of length %d", s.t.Len())
	case dictionary:
		return "an object"
	case object:
		return "an object with " + s.memberNames()
	}
	if s.t == reflect.TypeFor[time.Time]() {
		return `a time such as "2030-01-31T09:00:00Z"`
	}
	return "a value"
}

func (s *shape) memberNames() string {
	if len(s.members) == 0 {
		return "no fields"
	}
	names := make([]string, len(s.members))
	for i, m := range s.members {
		names[i] = fmt.Sprintf("%q", m.name)
	}
	return strings.Join(names, ", ")
}

func describeScalar(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case readsText(t):
		return "a string"
	case t == reflect.TypeFor[time.Duration]():
		return "a whole number of nanoseconds"
	case zero.CanInt():
		most := int64(math.MaxInt64) >> (64 - t.Bits())
		return fmt.Sprintf("a whole number from %d to %d", -most-1, most)
	case zero.CanUint():
		return fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-t.Bits()))
	case zero.CanFloat(), t == reflect.TypeFor[json.Number]():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	default:
		return "a string"
	}
}
