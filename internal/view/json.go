package view

import (
	"encoding/json"
	"io"
	"unicode/utf8"
)

// Write writes v on one line.
func Write(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// List returns the view of each item.
func List[T, V any](items []T, of func(T) V) []V {
	views := make([]V, len(items))
	for i, item := range items {
		views[i] = of(item)
	}
	return views
}

// TextOrBase64 fills a JSON field and its _base64 twin. Exactly one of them is not nil, since a
// JSON string can hold only UTF-8.
func TextOrBase64(b []byte) (*string, []byte) {
	if utf8.Valid(b) {
		return new(string(b)), nil
	}
	return nil, b
}

// neverNull makes an empty list print as [].
func neverNull(names []string) []string { return append([]string{}, names...) }
