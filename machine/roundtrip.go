package machine

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/strictjson"
)

// checkJSON reports why encoding/json would fail on, or silently lose, part of a value of type t.
func checkJSON(t reflect.Type) error {
	return jsonCheck{}.value(t, true)
}

// jsonCheck is the types already met, which ends the walk of a recursive one.
type jsonCheck map[jsonVisit]bool

type jsonVisit struct {
	t           reflect.Type
	addressable bool
}

// value checks t. encoding/json calls a method with a pointer receiver only on what is addressable,
// which the values of a map are not.
func (seen jsonCheck) value(t reflect.Type, addressable bool) error {
	if seen[jsonVisit{t, addressable}] {
		return nil
	}
	seen[jsonVisit{t, addressable}] = true

	if err := jsonCoding().checkPromoted(t); err != nil {
		return err
	}
	pointer, receiver := reflect.PointerTo(t), t
	if addressable {
		receiver = pointer
	}
	switch {
	case t.Kind() == reflect.Pointer:
		return seen.value(t.Elem(), true)
	case t.Kind() == reflect.Interface:
		return fmt.Errorf("%v is an interface, and JSON does not record the type inside: use a concrete type or json.RawMessage", t)
	case implements[json.Marshaler](receiver):
		if !implements[json.Unmarshaler](pointer) {
			return fmt.Errorf("%v has MarshalJSON but no UnmarshalJSON", t)
		}
		return nil
	case implements[encoding.TextMarshaler](receiver):
		if !implements[encoding.TextUnmarshaler](pointer) && !implements[json.Unmarshaler](pointer) {
			return fmt.Errorf("%v has MarshalText but no UnmarshalText", t)
		}
		return nil
	case implements[json.Marshaler](pointer), implements[encoding.TextMarshaler](pointer):
		return fmt.Errorf("%v encodes itself only through a pointer: make the map's values pointers", t)
	case implements[proto.Message](pointer):
		return fmt.Errorf("%v is a protobuf message: use a pointer to it, outside any other type", t)
	}

	switch t.Kind() {
	case reflect.Slice:
		return seen.value(t.Elem(), true)
	case reflect.Array:
		return seen.value(t.Elem(), addressable)
	case reflect.Map:
		if !isJSONKey(t.Key()) {
			return fmt.Errorf("%v cannot key a JSON object: use a string or an integer", t.Key())
		}
		if err := keyCoding().checkPromoted(t.Key()); err != nil {
			return err
		}
		return seen.value(t.Elem(), false)
	case reflect.Struct:
		return seen.fields(t, addressable, map[string]bool{})
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("JSON cannot hold a %v", t)
	default:
		return nil
	}
}

// fields checks a struct. names is what its JSON object holds so far, embedded structs included.
func (seen jsonCheck) fields(t reflect.Type, addressable bool, names map[string]bool) error {
	for f := range t.Fields() {
		if f.Tag.Get("json") == "-" || f.Name == "_" {
			continue
		}
		name := strictjson.TagName(f)
		inner, isPointer := f.Type, f.Type.Kind() == reflect.Pointer
		if isPointer {
			inner = inner.Elem()
		}
		embedded := f.Anonymous && inner.Kind() == reflect.Struct
		if !f.IsExported() && (!embedded || isPointer) {
			return fmt.Errorf("field %s is unexported, so JSON drops it: export it, or tag it `json:\"-\"`", f.Name)
		}
		inline := embedded && name == ""
		switch {
		case inline:
			name = "embedded " + inner.String()
		case name == "":
			name = f.Name
		}
		if names[name] {
			return fmt.Errorf("two fields of one JSON object are named %q, so one is lost", name)
		}
		names[name] = true

		var err error
		if inline {
			err = seen.fields(inner, addressable || isPointer, names)
		} else {
			err = seen.value(f.Type, addressable)
		}
		if err != nil {
			return fmt.Errorf("in field %s: %w", f.Name, err)
		}
	}
	return nil
}

func isJSONKey(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return t.Kind() == reflect.String || zero.CanInt() || zero.CanUint() ||
		implements[encoding.TextMarshaler](t) && implements[encoding.TextUnmarshaler](reflect.PointerTo(t))
}

func implements[I any](t reflect.Type) bool { return t.Implements(reflect.TypeFor[I]()) }
