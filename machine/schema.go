package machine

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/schema"
	"github.com/shardd/shardd/internal/strictjson"
)

// maxDescribed is the number of parts at which the description of a type goes no deeper. Every shard stores it, and
// types that refer to each other can have more paths than memory holds.
const maxDescribed = 1024

// describeValue returns how a V is stored.
func describeValue[V any](name string) *pb.Stored {
	var zero V
	switch v := any(zero).(type) {
	case []byte, string:
		return &pb.Stored{Name: name, Kind: pb.Stored_KIND_RAW}
	case proto.Message:
		return describe(messagePart(name, v.ProtoReflect().Descriptor()))
	}
	if _, ok := any(&zero).(Packer); ok {
		return &pb.Stored{Name: name, Kind: pb.Stored_KIND_PACKED}
	}
	return describe(jsonPart(name, reflect.TypeFor[V]()))
}

// describeTable returns how a table is stored.
func describeTable[K TableKey, V any](name string) *pb.Stored {
	key := &pb.Stored{Name: schema.Key, Kind: pb.Stored_KIND_INTEGER}
	if reflect.TypeFor[K]().Kind() == reflect.String {
		key.Kind = pb.Stored_KIND_STRING
	}
	return &pb.Stored{Name: name, Kind: pb.Stored_KIND_TABLE, Members: []*pb.Stored{key, describeValue[V](schema.Value)}}
}

// part is a piece of a type whose members have yet to be listed.
type part struct {
	stored *pb.Stored
	// members is nil if it has none.
	members func() []part
	// of tells its type from others, and within holds the same for all that it lies inside.
	of     partType
	within []partType
}

// partType is a Go type or a protobuf message.
type partType struct {
	goType  reflect.Type
	message protoreflect.FullName
}

// describe lists the members of root, level by level. It stops where a type recurs inside itself.
func describe(root part) *pb.Stored {
	parts := []part{root}
	for i := 0; i < len(parts) && len(parts) < maxDescribed; i++ {
		p := parts[i]
		if p.members == nil || p.of != (partType{}) && slices.Contains(p.within, p.of) {
			continue
		}
		within := append(slices.Clone(p.within), p.of)
		for _, member := range p.members() {
			member.within = within
			p.stored.Members = append(p.stored.Members, member.stored)
			parts = append(parts, member)
		}
	}
	return root.stored
}

func leaf(name string, kind pb.Stored_Kind) part {
	return part{stored: &pb.Stored{Name: name, Kind: kind}}
}

func (p part) with(of partType, members func() []part) part {
	p.of, p.members = of, members
	return p
}

// jsonPart goes by what encoding/json writes for a t.
func jsonPart(name string, t reflect.Type) part {
	for range maxSampleDepth {
		t = pointee(t)
	}
	self := partType{goType: t}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return leaf(name, pb.Stored_KIND_TIME)
	case implements[json.Marshaler](reflect.PointerTo(t)):
		return leaf(name, pb.Stored_KIND_OWN_JSON)
	case zero.CanFloat() && !writesItself(t), t == reflect.TypeFor[json.Number]():
		return leaf(name, pb.Stored_KIND_FLOAT)
	case writesItself(t), t.Kind() == reflect.String:
		return leaf(name, pb.Stored_KIND_STRING)
	case zero.CanInt(), zero.CanUint():
		return leaf(name, pb.Stored_KIND_INTEGER)
	case t.Kind() == reflect.Bool:
		return leaf(name, pb.Stored_KIND_BOOLEAN)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !writesItself(t.Elem()):
		return leaf(name, pb.Stored_KIND_BASE64)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return leaf(name, pb.Stored_KIND_LIST).with(self, func() []part { return []part{jsonPart(schema.Value, t.Elem())} })
	case t.Kind() == reflect.Map:
		return leaf(name, pb.Stored_KIND_MAP).with(self, func() []part {
			return []part{jsonKeyPart(t.Key()), jsonPart(schema.Value, t.Elem())}
		})
	case t.Kind() == reflect.Struct:
		return leaf(name, pb.Stored_KIND_STRUCT).with(self, func() []part { return structParts(t) })
	default:
		return leaf(name, pb.Stored_KIND_OWN_JSON)
	}
}

func jsonKeyPart(t reflect.Type) part {
	if t.Kind() == reflect.String || readsText(t) {
		return leaf(schema.Key, pb.Stored_KIND_STRING)
	}
	return leaf(schema.Key, pb.Stored_KIND_INTEGER)
}

func structParts(t reflect.Type) (members []part) {
	for _, f := range strictjson.Fields(t) {
		member := jsonPart(f.Member, f.Type)
		if f.Quoted() {
			member = leaf(f.Member, pb.Stored_KIND_QUOTED)
			member.stored.Members = []*pb.Stored{jsonPart(schema.Value, f.Type).stored}
		}
		members = append(members, member)
	}
	return members
}

func messagePart(name string, message protoreflect.MessageDescriptor) part {
	return leaf(name, pb.Stored_KIND_MESSAGE).with(partType{message: message.FullName()}, func() (members []part) {
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			member := protoFieldPart(strconv.Itoa(int(field.Number())), field)
			member.stored.Label = string(field.Name())
			members = append(members, member)
		}
		return members
	})
}

func protoFieldPart(name string, field protoreflect.FieldDescriptor) part {
	switch {
	case field.IsMap():
		return leaf(name, pb.Stored_KIND_MAP).with(partType{}, func() []part {
			return []part{protoValuePart(schema.Key, field.MapKey()), protoValuePart(schema.Value, field.MapValue())}
		})
	case field.IsList():
		return leaf(name, pb.Stored_KIND_LIST).with(partType{}, func() []part { return []part{protoValuePart(schema.Value, field)} })
	default:
		return protoValuePart(name, field)
	}
}

func protoValuePart(name string, field protoreflect.FieldDescriptor) part {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return messagePart(name, field.Message())
	case protoreflect.StringKind, protoreflect.BytesKind:
		return leaf(name, pb.Stored_KIND_RAW)
	case protoreflect.BoolKind:
		return leaf(name, pb.Stored_KIND_BOOLEAN)
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return leaf(name, pb.Stored_KIND_ZIGZAG)
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return leaf(name, pb.Stored_KIND_FIXED32)
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return leaf(name, pb.Stored_KIND_FIXED64)
	case protoreflect.FloatKind:
		return leaf(name, pb.Stored_KIND_FLOAT)
	case protoreflect.DoubleKind:
		return leaf(name, pb.Stored_KIND_DOUBLE)
	default:
		return leaf(name, pb.Stored_KIND_INTEGER)
	}
}
