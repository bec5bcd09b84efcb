package machine

import (
	"bytes"
	"errors"
	"unicode/utf8"
	"unsafe"
)

func bytesCodec() codec[[]byte] {
	return codec[[]byte]{
		encode:   func(v []byte) ([]byte, error) { return bytes.Clone(v), nil },
		decode:   func(data []byte, _ strictness) ([]byte, error) { return append([]byte{}, data...), nil },
		fromJSON: rawFromJSON[[]byte],
		toJSON:   rawToJSON[[]byte],
	}
}

func stringCodec() codec[string] {
	return codec[string]{
		// Encoded bytes are never changed, by the engine or by a Caller, so a string needs no copy.
		encode:   func(v string) ([]byte, error) { return unsafe.Slice(unsafe.StringData(v), len(v)), nil },
		decode:   func(data []byte, _ strictness) (string, error) { return string(data), nil },
		fromJSON: rawFromJSON[string],
		toJSON:   rawToJSON[string],
	}
}

// binaryJSON is the JSON form of raw bytes that a JSON string cannot hold.
type binaryJSON struct {
	Base64 []byte `json:"base64"`
}

func rawToJSON[T []byte | string](v T) ([]byte, error) {
	if text := string(v); utf8.ValidString(text) {
		return encodeJSON(text)
	}
	return encodeJSON(binaryJSON{[]byte(v)})
}

func rawFromJSON[T []byte | string](text []byte) (none T, _ error) {
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte(`"`)) {
		s, err := decodeJSON[string](text, strict)
		return T(s), err
	}
	binary, err := decodeJSON[binaryJSON](text, strict)
	if err != nil || binary.Base64 == nil {
		return none, errors.New(`give a JSON string, with its quotes, or {"base64": "..."} with standard base64`)
	}
	return T(binary.Base64), nil
}
