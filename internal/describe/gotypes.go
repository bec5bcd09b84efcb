package describe

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/strictjson"
)

// The library's own inference is asked only about scalars. Elsewhere it parts from encoding/json: it takes a []byte for
// an array, refuses integer keys and types that recur, and overlooks the option ",string" and a type's own methods.

// use is the way that a value travels, on which an object's members depend.
type use uint8

const (
	// given is an argument. Any member may be left out, and no other added.
	given use = iota
	// returned is a result. It has every member that is not omitted when empty, and a later build may add more.
	returned
	// stored is a field. Another build may have written it, with fewer members or more.
	stored
)

// maxObjects is the number of objects at which a schema goes no deeper. Types that refer to each other can have more
// paths than memory holds.
const maxObjects = 1024

// walk makes one schema.
type walk struct {
	use use
	// inTypes and inMessages hold what the walk is inside.
	inTypes    []reflect.Type
	inMessages []protoreflect.FullName
	objects    int
}

func schemaOf(t definition.Type, u use) *jsonschema.Schema {
	w := &walk{use: u}
	switch {
	case t.Go == nil:
		return anything("any JSON")
	case t.Encoding == definition.Raw:
		binary := &jsonschema.Schema{
			Type: "object", Required: []string{"base64"}, Properties: map[string]*jsonschema.Schema{"base64": base64Schema()},
		}
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, binary}}
	case t.Encoding == definition.Protobuf:
		return w.message(reflect.Zero(t.Go).Interface().(proto.Message).ProtoReflect().Descriptor())
	default:
		return w.goType(t.Go)
	}
}

// anything allows every value. Without a description it would be written as the word true, which some tools cannot read.
func anything(description string) *jsonschema.Schema {
	return &jsonschema.Schema{Description: description}
}

func base64Schema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
}

func orNull(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Type != "" {
		s.Type, s.Types = "", []string{s.Type, "null"}
	}
	return s
}

// shaped is a type with JSON methods of its own, that returns a value of a plain type which has the same JSON.
type shaped interface{ JSONShape() any }

func (w *walk) goType(t reflect.Type) *jsonschema.Schema {
	if slices.Contains(w.inTypes, t) || w.objects >= maxObjects {
		return anything("a nested " + t.String())
	}
	w.inTypes = append(w.inTypes, t)
	defer func() { w.inTypes = w.inTypes[:len(w.inTypes)-1] }()
	shape := shapeOf(t)
	switch {
	case t.Kind() == reflect.Pointer:
		return orNull(w.goType(t.Elem()))
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case shape != nil:
		return w.goType(shape)
	case t.Kind() == reflect.Interface, hasMethods[json.Unmarshaler, json.Marshaler](t, w.use):
		return anything("the JSON of a " + t.String())
	case hasMethods[encoding.TextUnmarshaler, encoding.TextMarshaler](t, w.use):
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Slice && isByte(t.Elem()):
		return orNull(base64Schema())
	case t.Kind() == reflect.Slice:
		return orNull(&jsonschema.Schema{Type: "array", Items: w.goType(t.Elem())})
	case t.Kind() == reflect.Array:
		return &jsonschema.Schema{Type: "array", Items: w.goType(t.Elem()), MinItems: new(t.Len()), MaxItems: new(t.Len())}
	case t.Kind() == reflect.Map:
		return orNull(&jsonschema.Schema{Type: "object", AdditionalProperties: w.goType(t.Elem())})
	case t.Kind() == reflect.Struct:
		return w.goStruct(t)
	default:
		return scalarSchema(t)
	}
}

// shapeOf returns the type that t says it has the JSON of, or nil. A method that a struct has from a nil pointer within
// it panics, and so says nothing.
func shapeOf(t reflect.Type) reflect.Type {
	defer func() { _ = recover() }()
	if s, ok := reflect.TypeAssert[shaped](reflect.New(t)); ok {
		return reflect.TypeOf(s.JSONShape())
	}
	return nil
}

// hasMethods reports whether t reads itself, if it is given, and otherwise whether it writes itself.
func hasMethods[Reader, Writer any](t reflect.Type, u use) bool {
	if u == given {
		return reflect.PointerTo(t).Implements(reflect.TypeFor[Reader]())
	}
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Writer]())
}

func isByte(t reflect.Type) bool {
	return t.Kind() == reflect.Uint8 && !hasMethods[json.Marshaler, json.Marshaler](t, returned) &&
		!hasMethods[encoding.TextMarshaler, encoding.TextMarshaler](t, returned)
}

func scalarSchema(t reflect.Type) *jsonschema.Schema {
	s, err := jsonschema.ForType(t, nil)
	if err != nil {
		return anything("the JSON of a " + t.String())
	}
	if t == reflect.TypeFor[time.Duration]() {
		s.Description = "nanoseconds"
	}
	return s
}

func (w *walk) object() *jsonschema.Schema {
	w.objects++
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	if w.use == given {
		s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	return s
}

func (w *walk) goStruct(t reflect.Type) *jsonschema.Schema {
	s := w.object()
	for _, f := range strictjson.Fields(t) {
		if s.Properties[f.Member] != nil {
			continue // An outer struct's field hides it.
		}
		s.Properties[f.Member] = w.member(f)
		s.PropertyOrder = append(s.PropertyOrder, f.Member)
		if w.use == returned && f.Behind == nil && !f.Has("omitempty") && !f.Has("omitzero") {
			s.Required = append(s.Required, f.Member)
		}
	}
	return s
}

func (w *walk) member(f strictjson.Field) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "string"}
	switch {
	case f.Tag.Get("machine") == "duration":
		s.Description = `a time with its unit, such as "10s"`
	case f.Quoted():
		s.Description = "the JSON of a " + f.Type.String() + ", inside a string"
	default:
		return w.goType(f.Type)
	}
	if f.Type.Kind() == reflect.Pointer {
		return orNull(s)
	}
	return s
}
