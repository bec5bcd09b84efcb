package wire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardd/shardd/internal/pb"
)

// CheckKnown names a field or an enum's value, at any depth of m, that this build does not know.
// Protobuf would pass over it, which in stored or replicated state loses it or makes replicas differ.
// It does not look inside maps.
func CheckKnown(m proto.Message) error { return checkKnown(m.ProtoReflect()) }

func checkKnown(m protoreflect.Message) (err error) {
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return fmt.Errorf("this build does not know field %d of %s", number, m.Descriptor().FullName())
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.IsList() {
			for i, list := 0, value.List(); i < list.Len() && err == nil; i++ {
				err = checkValue(field, list.Get(i))
			}
		} else if !field.IsMap() {
			err = checkValue(field, value)
		}
		return err == nil
	})
	return err
}

func checkValue(field protoreflect.FieldDescriptor, value protoreflect.Value) error {
	switch enum := field.Enum(); {
	case field.Message() != nil:
		return checkKnown(value.Message())
	case enum != nil && enum.Values().ByNumber(value.Enum()) == nil:
		return fmt.Errorf("this build does not know value %d of %s", value.Enum(), enum.FullName())
	default:
		return nil
	}
}

// DecodeStructural unpacks the data of a raft.EntryStructural, if this build knows all of it.
func DecodeStructural(data []byte) (*pb.Structural, error) {
	decoded := new(pb.Structural)
	if decoded.UnmarshalVT(data) != nil {
		return nil, ErrMalformed
	}
	if err := CheckKnown(decoded); err != nil {
		return nil, fmt.Errorf("it has a newer format: %w; run a newer build", err)
	}
	if decoded.GetChange() == nil {
		return nil, errors.New("it holds no change")
	}
	return decoded, nil
}
