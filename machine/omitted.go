package machine

import (
	"encoding/json"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// fillsIn reports whether v, which was read from {}, has a field that cannot be absent, and so holds a zero that nobody
// gave. A command could not tell that from a real value, and would store it.
func (c *codec[T]) fillsIn(v T) bool {
	if message, ok := any(v).(proto.Message); ok {
		return hasPlainScalar(message.ProtoReflect().Descriptor().Fields())
	}
	var members map[string]json.RawMessage
	if text, err := c.toJSON(v); err != nil || json.Unmarshal(text, &members) != nil {
		return false // The type has a form of its own, and it has accepted {}.
	}
	for _, member := range members {
		if string(member) != "null" {
			return true
		}
	}
	return false
}

func hasPlainScalar(fields protoreflect.FieldDescriptors) bool {
	for i := range fields.Len() {
		if field := fields.Get(i); !field.HasPresence() && field.Cardinality() != protoreflect.Repeated {
			return true
		}
	}
	return false
}
