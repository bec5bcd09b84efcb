package machine

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// keepUnknownFields returns fresh, with those fields of stored that the message's type does not know.
func keepUnknownFields(t protoreflect.MessageType, stored, fresh []byte) []byte {
	was, now := t.New(), t.New()
	if proto.Unmarshal(stored, was.Interface()) != nil || checkKnownFields(was) == nil {
		return fresh
	}
	if proto.Unmarshal(fresh, now.Interface()) != nil {
		return fresh
	}
	copyUnknownFields(was, now)
	kept, err := proto.MarshalOptions{Deterministic: true}.Marshal(now.Interface())
	if err != nil {
		panic(fmt.Sprintf("machine: a %s that has just been decoded does not encode: %v", t.Descriptor().FullName(), err))
	}
	return kept
}

// copyUnknownFields gives now the unknown fields of was, but for those that it has brought along itself.
func copyUnknownFields(was, now protoreflect.Message) {
	var own []protowire.Number
	eachField(now.GetUnknown(), func(number protowire.Number, _ []byte) { own = append(own, number) })
	eachField(was.GetUnknown(), func(number protowire.Number, field []byte) {
		if !slices.Contains(own, number) {
			now.SetUnknown(append(now.GetUnknown(), field...))
		}
	})
	was.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil || field.IsList() || !now.Has(field):
		case !field.IsMap():
			copyUnknownFields(value.Message(), now.Mutable(field).Message())
		case field.MapValue().Message() != nil:
			entries := now.Mutable(field).Map()
			for key, entry := range value.Map().Range {
				if entries.Has(key) {
					copyUnknownFields(entry.Message(), entries.Mutable(key).Message())
				}
			}
		}
		return true
	})
}

// eachField visits fields that have been decoded once, and so are well formed.
func eachField(fields []byte, visit func(number protowire.Number, field []byte)) {
	for len(fields) > 0 {
		number, _, size := protowire.ConsumeField(fields)
		visit(number, fields[:size])
		fields = fields[size:]
	}
}

// checkKnownFields names a field, at any depth of m, that its message's type does not know.
func checkKnownFields(m protoreflect.Message) (err error) {
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return fmt.Errorf("unknown field %d of protobuf %s", number, m.Descriptor().FullName())
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i, list := 0, value.List(); i < list.Len() && err == nil; i++ {
				err = checkKnownFields(list.Get(i).Message())
			}
		case !field.IsMap():
			err = checkKnownFields(value.Message())
		case field.MapValue().Message() != nil:
			value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool {
				err = checkKnownFields(entry.Message())
				return err == nil
			})
		}
		return err == nil
	})
	return err
}
