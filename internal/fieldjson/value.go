package fieldjson

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardd/shardd/internal/definition"
)

// appendValue appends what is stored in one of f's values, and reports whether parseValue takes that with KnownOnly.
func appendValue(dst []byte, f *definition.Field, stored []byte) (_ []byte, known bool) {
	switch f.Type.Encoding {
	case definition.Raw:
		return appendBytes(dst, stored), true
	case definition.JSON:
		if isPlain(stored) {
			admitted, err := guarded(f.FromJSON, stored)
			return append(dst, stored...), err == nil && bytes.Equal(admitted, stored)
		}
	}
	text, err := guarded(f.ToJSON, stored)
	if err != nil {
		return appendStored(dst, stored), false
	}
	if back, err := guarded(f.FromJSON, text); err == nil && bytes.Equal(back, stored) && isPlain(text) {
		return append(dst, text...), true
	}
	return appendStored(dst, stored), true
}

// isPlain reports whether text is compact JSON that can stand for itself.
func isPlain(text []byte) bool {
	compact, err := compacted(text)
	return err == nil && len(compact) == len(text) && !isStored(text)
}

// compacted returns a copy of text without its spaces. It refuses a repeated name, and text that is not UTF-8.
func compacted(text []byte) ([]byte, error) {
	value := jsontext.Value(bytes.Clone(text))
	err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false))
	return value, err
}

// parseValue undoes appendValue. f is nil for a field that the machine lacks.
func parseValue(f *definition.Field, text jsontext.Value, trust Trust) ([]byte, error) {
	if f != nil && f.Type.Encoding == definition.Raw && text.Kind() == '"' {
		return parseBytes(text)
	}
	compact, err := compacted(text)
	switch {
	case err != nil:
		return nil, err
	case isStored(compact):
		stored, err := parseStored(compact)
		if err == nil && trust == KnownOnly && f.Type.Encoding != definition.Raw {
			_, err = guarded(f.ToJSON, stored)
		}
		return stored, err
	case f == nil:
		return nil, fmt.Errorf(`this build has no type for it, so it must be given as %s...}`, storedPrefix)
	case f.Type.Encoding == definition.Raw:
		return parseBytes(compact)
	case f.Type.Encoding == definition.JSON && trust == AnyStored:
		return compact, nil
	}
	stored, err := guarded(f.FromJSON, compact)
	if stored == nil {
		stored = []byte{}
	}
	return stored, err
}

// guarded turns a panic in a type's own encoding methods into an error.
func guarded(convert func([]byte) ([]byte, error), input []byte) (output []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			output, err = nil, fmt.Errorf("its type's own method panicked: %v", cause)
		}
	}()
	return convert(input)
}
