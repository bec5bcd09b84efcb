package fieldjson

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardd/shardd/internal/strictjson"
)

const (
	// storedPrefix begins the compact form of a value's escape, and namePrefix begins a name's.
	storedPrefix = `{"$stored":`
	namePrefix   = "$base64:"

	// largeBytes is the size from which text goes in base64 if that is shorter. Escapes can make it six times as long,
	// and the largest value would then fit in no message.
	largeBytes = 1 << 10
)

// appendBytes spells bytes as a string if they are text, and otherwise in base64.
func appendBytes(dst, value []byte) []byte {
	quoted, err := jsontext.AppendQuote(dst, value)
	bloated := len(value) >= largeBytes && len(quoted)-len(dst) > base64.StdEncoding.EncodedLen(len(value))
	if err == nil && !bloated {
		return quoted
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), value)
	return append(dst, `"}`...)
}

type binaryForm struct {
	Base64 []byte `json:"base64"`
}

var (
	binaryReader = strictjson.FormOf[binaryForm]()
	errNotBytes  = errors.New(`give a JSON string, with its quotes, or {"base64": "..."} with standard base64`)
)

// parseBytes undoes appendBytes. It never returns nil with no error.
func parseBytes(text jsontext.Value) ([]byte, error) {
	if text.Kind() == '"' {
		return jsontext.AppendUnquote(make([]byte, 0, len(text)), text)
	}
	binary, _, err := binaryReader.Read(text)
	if err != nil || binary.Base64 == nil {
		return nil, errNotBytes
	}
	return binary.Base64, nil
}

func appendStored(dst, value []byte) []byte {
	return append(appendBytes(append(dst, storedPrefix...), value), '}')
}

// isStored reports whether compact JSON is taken for a value's escape.
func isStored(text []byte) bool { return bytes.HasPrefix(text, []byte(storedPrefix)) }

// parseStored undoes appendStored, for text of which isStored is true.
func parseStored(text []byte) ([]byte, error) {
	inner := jsontext.Value(text[len(storedPrefix) : len(text)-1])
	if !inner.IsValid() {
		return nil, errors.New(`"$stored" must be its object's only member`)
	}
	return parseBytes(inner)
}

// appendName appends a member's name and its colon. With escape, or if it must be, the name is escaped.
func appendName(dst []byte, name string, escape bool) []byte {
	if escape || !utf8.ValidString(name) || strings.HasPrefix(name, namePrefix) {
		name = namePrefix + base64.StdEncoding.EncodeToString([]byte(name))
	}
	dst, _ = jsontext.AppendQuote(dst, name) // It is UTF-8.
	return append(dst, ':')
}

// parseName undoes the escape of a name, and reports whether it had one.
func parseName(member string) (name string, escaped bool, _ error) {
	encoded, escaped := strings.CutPrefix(member, namePrefix)
	if !escaped {
		return member, false, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", true, fmt.Errorf("the name %.64q begins with %q, and standard base64 must follow that", member, namePrefix)
	}
	return string(decoded), true, nil
}
