package strictjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
)

// Form reads JSON as a T. Any goroutine may use it.
type Form[T any] struct{ shape *shape }

// FormOf returns T's form.
func FormOf[T any]() Form[T] { return Form[T]{shapes{}.of(reflect.TypeFor[T]())} }

// String says what a T is in JSON, such as "true or false".
func (f Form[T]) String() string { return f.shape.String() }

// Read decodes text. It also returns the text that encoding/json reads as the same value, which
// differs from the given one only in how durations are spelled.
func (f Form[T]) Read(text []byte) (value T, plain []byte, err error) {
	if err := Check(text); err != nil {
		return value, nil, err
	}
	w := newWalk(text)
	if err := w.value(f.shape); err != nil {
		return value, nil, err
	}
	plain = w.respelled()
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		w = newWalk(plain)
		w.diagnosing = true
		return value, nil, cmp.Or(w.value(f.shape), err)
	}
	return value, plain, nil
}
