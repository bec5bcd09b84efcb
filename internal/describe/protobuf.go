package describe

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// message goes by what protojson writes. That reads some other spellings too, which the schema leaves out.
func (w *walk) message(m protoreflect.MessageDescriptor) *jsonschema.Schema {
	if s := w.wellKnown(m); s != nil {
		return s
	}
	if slices.Contains(w.inMessages, m.FullName()) || w.objects >= maxObjects {
		return anything("a nested " + string(m.FullName()))
	}
	w.inMessages = append(w.inMessages, m.FullName())
	defer func() { w.inMessages = w.inMessages[:len(w.inMessages)-1] }()
	s := w.object()
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		s.Properties[field.JSONName()] = w.protoField(field)
		s.PropertyOrder = append(s.PropertyOrder, field.JSONName())
	}
	return s
}

// wellKnown returns nil unless the message has a JSON form of its own.
func (w *walk) wellKnown(m protoreflect.MessageDescriptor) *jsonschema.Schema {
	switch m.ParentFile().Path() {
	case "google/protobuf/timestamp.proto":
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case "google/protobuf/duration.proto", "google/protobuf/field_mask.proto":
		return &jsonschema.Schema{Type: "string", Description: "a " + string(m.FullName())}
	case "google/protobuf/wrappers.proto":
		return w.protoValue(m.Fields().ByName("value"))
	case "google/protobuf/any.proto", "google/protobuf/struct.proto":
		return anything("the JSON of a " + string(m.FullName()))
	default:
		return nil
	}
}

func (w *walk) protoField(field protoreflect.FieldDescriptor) *jsonschema.Schema {
	switch {
	case field.IsMap():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: w.protoValue(field.MapValue())}
	case field.IsList():
		return &jsonschema.Schema{Type: "array", Items: w.protoValue(field)}
	default:
		return w.protoValue(field)
	}
}

func (w *walk) protoValue(field protoreflect.FieldDescriptor) *jsonschema.Schema {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return w.message(field.Message())
	case protoreflect.EnumKind:
		return enumSchema(field.Enum())
	case protoreflect.BoolKind:
		return &jsonschema.Schema{Type: "boolean"}
	case protoreflect.StringKind:
		return &jsonschema.Schema{Type: "string"}
	case protoreflect.BytesKind:
		return base64Schema()
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return &jsonschema.Schema{Types: []string{"number", "string"}, Description: `a number, "NaN", "Infinity" or "-Infinity"`}
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return &jsonschema.Schema{Types: []string{"integer", "string"}, Description: "a 64-bit integer, which results put inside a string"}
	default:
		return &jsonschema.Schema{Type: "integer"}
	}
}

// enumSchema allows a number, as which a value with no name is written.
func enumSchema(enum protoreflect.EnumDescriptor) *jsonschema.Schema {
	if enum.FullName() == "google.protobuf.NullValue" {
		return &jsonschema.Schema{Type: "null"}
	}
	names := &jsonschema.Schema{Type: "string"}
	for i := range enum.Values().Len() {
		names.Enum = append(names.Enum, string(enum.Values().Get(i).Name()))
	}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{names, {Type: "integer"}}}
}
