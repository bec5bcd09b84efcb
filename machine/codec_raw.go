package machine

import (
	"bytes"
	"errors"
	"unicode/utf8"
	"unsafe"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/exactjson"
	"github.com/shardd/shardd/internal/strictjson"
)

func bytesCodec() codec[[]byte] {
	return codec[[]byte]{
		encoding: definition.Raw,
		encode:   func(v []byte) ([]byte, error) { return bytes.Clone(v), nil },
		decode:   func(data []byte, _ strictness) ([]byte, error) { return append([]byte{}, data...), nil },
		fromJSON: rawFromJSON[[]byte](),
		jsonForm: "a string",
		toJSON:   rawToJSON[[]byte],
	}
}

func stringCodec() codec[string] {
	return codec[string]{
		encoding: definition.Raw,
		// Encoded bytes are never changed, by the engine or by a Caller, so a string needs no copy.
		encode:   func(v string) ([]byte, error) { return unsafe.Slice(unsafe.StringData(v), len(v)), nil },
		decode:   func(data []byte, _ strictness) (string, error) { return string(data), nil },
		fromJSON: rawFromJSON[string](),
		jsonForm: "a string",
		toJSON:   rawToJSON[string],
	}
}

// binaryJSON is the JSON form of raw bytes that a JSON string cannot hold.
type binaryJSON struct {
	Base64 []byte `json:"base64"`
}

// rawFromJSON returns the fromJSON of raw bytes, which come as a string or in base64.
func rawFromJSON[T []byte | string]() func([]byte) (T, error) {
	asText, asBinary := strictjson.FormOf[string](), strictjson.FormOf[binaryJSON]()
	errForm := errors.New(`give a JSON string, with its quotes, or {"base64": "..."} with standard base64`)
	return func(text []byte) (none T, _ error) {
		if bytes.HasPrefix(bytes.TrimSpace(text), []byte(`"`)) {
			s, _, err := asText.Read(text)
			return T(s), err
		}
		if err := strictjson.Check(text); err != nil && !errors.Is(err, strictjson.ErrUnquoted) {
			return none, err
		}
		binary, _, err := asBinary.Read(text)
		if err != nil || binary.Base64 == nil {
			return none, errForm
		}
		return T(binary.Base64), nil
	}
}

func rawToJSON[T []byte | string](v T) ([]byte, error) {
	if text := string(v); utf8.ValidString(text) {
		return exactjson.Encode(text)
	}
	return exactjson.Encode(binaryJSON{[]byte(v)})
}
