package machine

import "github.com/shardd/shardd/internal/strictjson"

// DecodeJSON decodes text as strictly as a node does a caller's argument, and words its errors alike.
// It is for the UnmarshalJSON method of a [Packer], whose fields a node cannot see.
//
// A later release may refuse more, or reword an error, so a handler must not call it. Nor must the
// method of a type that travels as JSON, which runs on every replica.
func DecodeJSON[T any](text []byte) (T, error) {
	value, _, err := strictjson.FormOf[T]().Read(text)
	return value, err
}
