package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// Write writes v on one line, with escapes for all that a terminal would obey rather than show.
func Write(w io.Writer, v any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := w.Write(escapeControls(line.Bytes()))
	return err
}

// escapeControls escapes the control characters that JSON allows in a string as they are.
func escapeControls(text []byte) (escaped []byte) {
	isControl := func(r rune) bool { return r >= 0x7f && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	for {
		i := bytes.IndexFunc(text, isControl)
		if i < 0 {
			return append(escaped, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		escaped = fmt.Appendf(append(escaped, text[:i]...), `\u%04x`, r)
		text = text[i+size:]
	}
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
