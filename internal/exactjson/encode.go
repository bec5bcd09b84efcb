// Package exactjson encodes a value as encoding/json does, unless that would change its text.
//
// It runs while entries are applied, so what it writes and what it refuses must not change.
package exactjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"
)

// ErrNotUTF8 is the error for a string that encoding/json would silently put U+FFFD in.
var ErrNotUTF8 = errors.New("it holds text that is not UTF-8, which JSON cannot carry: use []byte")

const replacement = "\uFFFD"

// replacesUnescaped is true where encoding/json rests on its second version, as with GOEXPERIMENT=jsonv2.
// That writes U+FFFD itself for a byte that is not UTF-8, where the first version writes its escape.
var replacesUnescaped = func() bool {
	text, _ := json.Marshal("\xff")
	return bytes.Contains(text, []byte(replacement))
}()

// Encode returns v as JSON, with no escapes for HTML's sake.
func Encode[T any](v T) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&v); err != nil {
		return nil, err
	}
	text := bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	escaped := hasEscape(text, "ufffd")
	unescaped := replacesUnescaped && bytes.Contains(text, []byte(replacement))
	if !escaped && !unescaped {
		return text, nil
	}
	// The character may be the value's own. The copy is for an UnmarshalJSON method that changes its text.
	var back T
	switch err := json.Unmarshal(bytes.Clone(text), &back); {
	case escaped && (err != nil || !reflect.DeepEqual(back, v)):
		return nil, ErrNotUTF8
	case unescaped && countReplacements(&back) > countReplacements(&v):
		// Equality would be too much to ask here: a time, for one, comes back in another form.
		return nil, ErrNotUTF8
	}
	return text, nil
}

// hasEscape reports whether JSON text holds a backslash, itself unescaped, followed by code.
func hasEscape(text []byte, code string) bool {
	for {
		_, rest, _ := bytes.Cut(text, []byte(`\`))
		if len(rest) < len(code) {
			return false
		}
		if string(rest[:len(code)]) == code {
			return true
		}
		text = rest[1:]
	}
}

// countReplacements returns how often U+FFFD occurs in the strings and bytes that pointer leads to.
func countReplacements(pointer any) int { return path{}.count(reflect.ValueOf(pointer)) }

// path holds the pointers, maps and slices that a walk is inside, so that it goes round no cycle.
type path map[reference]bool

type reference struct {
	t       reflect.Type
	address uintptr
}

func (p path) count(v reflect.Value) (n int) {
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice {
		here := reference{v.Type(), v.Pointer()}
		if p[here] {
			return 0
		}
		p[here] = true
		defer delete(p, here)
	}
	switch v.Kind() {
	case reflect.String:
		return strings.Count(v.String(), replacement)
	case reflect.Pointer, reflect.Interface:
		return p.count(v.Elem())
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
			return bytes.Count(v.Bytes(), []byte(replacement))
		}
		for i := range v.Len() {
			n += p.count(v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			n += p.count(key) + p.count(value)
		}
	case reflect.Struct:
		// A time leads to its zone, which another goroutine may be loading.
		if v.Type() == reflect.TypeFor[time.Time]() {
			return 0
		}
		for f, value := range v.Fields() {
			if f.Tag.Get("json") != "-" {
				n += p.count(value)
			}
		}
	}
	return n
}
