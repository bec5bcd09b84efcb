package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/exactjson"
	"github.com/shardd/shardd/internal/strictjson"
)

func jsonCodec[T any]() codec[T] {
	form := strictjson.FormOf[T]()
	return codec[T]{
		encode: exactjson.Encode[T],
		decode: decodeJSON[T],
		admit: func(data []byte) ([]byte, error) {
			_, plain, err := form.Read(data)
			return plain, err
		},
		fromJSON: func(text []byte) (T, error) {
			v, _, err := form.Read(text)
			return v, err
		},
		toJSON:   exactjson.Encode[T],
		jsonForm: form.String(),
	}
}

// decodeJSON runs while entries are applied, so what it takes and how it words an error must not change.
func decodeJSON[T any](text []byte, mode strictness) (v T, err error) {
	if mode == lenient {
		// The copy is for an UnmarshalJSON method that keeps or changes what it is given.
		err = json.Unmarshal(bytes.Clone(text), &v)
		return v, err
	}
	if !utf8.Valid(text) {
		return v, exactjson.ErrNotUTF8
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v); errors.Is(err, io.EOF) {
		return v, errors.New("it is empty, which is not JSON")
	} else if err != nil {
		return v, err
	}
	if len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n")) > 0 {
		return v, errors.New("more text follows the JSON value")
	}
	return v, nil
}

// emptyCodec is jsonCodec, without reflection for the usual spelling.
func emptyCodec() codec[struct{}] {
	c := jsonCodec[struct{}]()
	encoded := []byte("{}")
	c.decodeExact = func(text []byte) (struct{}, bool) { return struct{}{}, string(text) == "{}" }
	c.keepUnknown = new(outline).keep
	c.encode = func(struct{}) ([]byte, error) { return encoded[:2:2], nil }
	c.decode = func(text []byte, mode strictness) (struct{}, error) {
		if string(text) == "{}" {
			return struct{}{}, nil
		}
		return decodeJSON[struct{}](text, mode)
	}
	return c
}

type integer interface {
	int | int32 | int64 | uint | uint32 | uint64
}

// integerCodec is jsonCodec, without reflection for the usual spelling.
func integerCodec[T integer]() codec[T] {
	c := jsonCodec[T]()
	c.encode = func(v T) ([]byte, error) {
		var buf [20]byte // formatted here first, so that the result is no larger than its digits
		if v < 0 {
			return bytes.Clone(strconv.AppendInt(buf[:0], int64(v), 10)), nil
		}
		return bytes.Clone(strconv.AppendUint(buf[:0], uint64(v), 10)), nil
	}
	c.decode = func(text []byte, mode strictness) (T, error) {
		// strconv also takes "+1" and "01", which are not JSON.
		if digits := bytes.TrimPrefix(text, []byte("-")); len(text) == 1 || len(digits) > 0 && digits[0] > '0' {
			n, err := strconv.ParseInt(string(text), 10, 64)
			if v := T(n); err == nil && int64(v) == n && (v < 0) == (n < 0) {
				return v, nil
			}
		}
		return decodeJSON[T](text, mode)
	}
	return c
}
