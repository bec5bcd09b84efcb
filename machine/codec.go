package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/strictjson"
)

// Packer is implemented, on its pointer, by a type that travels and is stored in a binary form of
// its own, where JSON would be too slow or too large. Callers that speak JSON still see the type as
// encoding/json has it; an UnmarshalJSON method can keep that strict with [DecodeJSON].
type Packer interface {
	// AppendPacked appends the value to dst. Equal values must give equal bytes.
	AppendPacked(dst []byte) []byte
	// Unpack sets the value from data, which it may keep. Any caller can send any data.
	Unpack(data []byte) error
}

// strictness is whether a JSON object may have fields that its Go type lacks.
type strictness bool

const (
	strict  strictness = true
	lenient strictness = false
)

// codec converts a T. Neither encode nor decode returns memory that can be changed through what it
// was given: that is all that stands between a handler and the engine's bytes.
type codec[T any] struct {
	encoding definition.Encoding
	encode   func(T) ([]byte, error)
	decode   func([]byte, strictness) (T, error)
	// decodeExact is tried first where builds need not agree. It succeeds only if the type knows all of the
	// data. It may be nil, and where it fails decode has the last word.
	decodeExact func([]byte) (T, bool)
	// checkKnown names a part of a decoded value that its type does not know. It is nil if decode lets none through.
	checkKnown func(T) error
	// keepUnknown returns fresh, with what stored holds that the type does not know. It is nil if there can be none.
	keepUnknown func(stored, fresh []byte) []byte
	// admit refuses a caller's encoded value that decode would misread, and returns the one to log.
	// It is nil unless the encoding is JSON.
	admit    func([]byte) ([]byte, error)
	fromJSON func([]byte) (T, error)
	toJSON   func(T) ([]byte, error)
	// jsonForm says what fromJSON takes, such as "true or false".
	jsonForm string
}

func (c *codec[T]) isJSON() bool { return c.admit != nil }

// tryExact is decodeExact, for a codec that may have none.
func (c *codec[T]) tryExact(data []byte) (v T, ok bool) {
	if c.decodeExact == nil {
		return v, false
	}
	return c.decodeExact(data)
}

// mustCodec returns T's codec, or refuses the registration. role says what T is to it.
func mustCodec[T any](r registration, role string) codec[T] {
	c, err := newCodec[T]()
	if err != nil {
		r.refuse("%s, %v, cannot make the round trip: %v", role, reflect.TypeFor[T](), err)
	}
	return c
}

func newCodec[T any]() (codec[T], error) {
	var zero T
	if c, ok := builtinCodec(zero).(codec[T]); ok {
		return c, nil
	}
	if message, ok := any(zero).(proto.Message); ok {
		if reflect.TypeFor[T]().Kind() != reflect.Pointer || !isGenerated(message) {
			return codec[T]{}, errors.New("a protobuf message must be a pointer to a generated type")
		}
		return protoCodec[T](message), nil
	}
	if _, ok := any(&zero).(Packer); ok {
		t := reflect.TypeFor[T]()
		return packerCodec[T](), cmp.Or(packedCoding().checkPromoted(t), jsonCoding().checkPromoted(t))
	}
	if _, ok := any(zero).(Packer); ok {
		return codec[T]{}, errors.New("name a Packer by its type, not by a pointer to it")
	}
	if err := checkJSON(reflect.TypeFor[T]()); err != nil {
		return codec[T]{}, err
	}
	c := jsonCodec[T]()
	c.decodeExact = plainDecoder[T]()
	if o := (outlines{}).of(reflect.TypeFor[T]()); o != nil {
		c.keepUnknown = o.keep
	}
	if c.decodeExact == nil && c.keepUnknown != nil {
		c.decodeExact = func(text []byte) (T, bool) {
			v, err := decodeJSON[T](text, strict)
			return v, err == nil
		}
	}
	return c, nil
}

// builtinCodec returns the codec of a type that has one to itself, or nil.
func builtinCodec(zero any) any {
	switch zero.(type) {
	case []byte:
		return bytesCodec()
	case string:
		return stringCodec()
	case struct{}:
		return emptyCodec()
	case int:
		return integerCodec[int]()
	case int32:
		return integerCodec[int32]()
	case int64:
		return integerCodec[int64]()
	case uint:
		return integerCodec[uint]()
	case uint32:
		return integerCodec[uint32]()
	case uint64:
		return integerCodec[uint64]()
	default:
		return nil
	}
}

// isGenerated reports whether a nil message can make new ones of its own Go type. A dynamic message
// cannot, nor can a struct that embeds a message; both panic when asked.
func isGenerated(zero proto.Message) (ok bool) {
	defer func() { _ = recover() }()
	return reflect.TypeOf(zero.ProtoReflect().New().Interface()) == reflect.TypeOf(zero)
}

func protoCodec[T any](zero proto.Message) codec[T] {
	messageType := zero.ProtoReflect().Type()
	parse := func(unmarshal func([]byte, proto.Message) error, data []byte) (T, error) {
		message := messageType.New().Interface()
		return message.(T), unmarshal(data, message)
	}
	checkKnown := func(v T) error { return checkKnownFields(any(v).(proto.Message).ProtoReflect()) }
	return codec[T]{
		encoding: definition.Protobuf,
		decodeExact: func(data []byte) (T, bool) {
			v, err := parse(proto.Unmarshal, data)
			return v, err == nil && checkKnown(v) == nil
		},
		checkKnown:  checkKnown,
		keepUnknown: func(stored, fresh []byte) []byte { return keepUnknownFields(messageType, stored, fresh) },
		encode: func(v T) ([]byte, error) {
			return proto.MarshalOptions{Deterministic: true}.Marshal(any(v).(proto.Message))
		},
		decode: func(data []byte, _ strictness) (T, error) {
			v, err := parse(proto.Unmarshal, data)
			if err != nil {
				// The library varies its text from build to build, and replicas must agree on it.
				err = fmt.Errorf("not a valid protobuf %s", messageType.Descriptor().FullName())
			}
			return v, err
		},
		fromJSON: func(text []byte) (none T, _ error) {
			if err := strictjson.Check(text); err != nil {
				return none, err
			}
			return parse(protojson.Unmarshal, text)
		},
		jsonForm: fmt.Sprintf("a protobuf %s", messageType.Descriptor().FullName()),
		toJSON: func(v T) ([]byte, error) {
			text, err := protojson.Marshal(any(v).(proto.Message))
			if err != nil {
				return nil, err
			}
			return json.Marshal(json.RawMessage(text)) // drops protojson's random spaces
		},
	}
}

func packerCodec[T any]() codec[T] {
	c := jsonCodec[T]()
	c.encoding, c.admit = definition.Packed, nil
	c.encode = func(v T) ([]byte, error) { return any(&v).(Packer).AppendPacked(nil), nil }
	c.decode = func(data []byte, _ strictness) (v T, err error) {
		err = any(&v).(Packer).Unpack(bytes.Clone(data))
		return v, err
	}
	return c
}
