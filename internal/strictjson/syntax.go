package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrUnquoted marks text that lacks its double quotes, which a shell may have taken away.
var ErrUnquoted = errors.New("names and text need double quotes")

const (
	byteOrderMark = "\uFEFF"
	whitespace    = " \t\r\n"
)

var surrogateEscape = regexp.MustCompile(`^\\u[dD][89a-fA-F][[:xdigit:]]{2}`)

// TrimMark returns text without the byte order mark that Windows programs put before it.
func TrimMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte(byteOrderMark)) }

// Check reports why text is not one JSON value with one meaning, whatever type it is meant for.
func Check(text []byte) error {
	if err := CheckEncoding(text); err != nil {
		return err
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	if _, err := decoder.ReadValue(); err != nil {
		return explainSyntax(text, err)
	}
	if rest := bytes.TrimLeft(text[decoder.InputOffset():], whitespace); len(rest) > 0 {
		return fmt.Errorf("it is not JSON: more text follows the value, at %s", position(text, len(text)-len(rest)))
	}
	return nil
}

// CheckEncoding reports why text is not in UTF-8.
func CheckEncoding(text []byte) error {
	// JSON starts with an ASCII character, so a wider encoding shows in the first two bytes.
	start := string(text[:min(2, len(text))])
	switch {
	case start == "\xff\xfe" || start == "\xfe\xff" || strings.Contains(start, "\x00"):
		return errors.New("it looks like UTF-16, and JSON must be UTF-8: save it as UTF-8")
	case start == "\x1f\x8b":
		return errors.New("it is compressed with gzip: send it uncompressed")
	case !utf8.Valid(text):
		return errors.New("it is not UTF-8, as JSON must be: save it as UTF-8")
	}
	return nil
}

// explainSyntax names the usual slips, and passes on the parser's own words for the others.
func explainSyntax(text []byte, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty, which is not JSON")
	case !ok:
		return fmt.Errorf("it is not JSON: %w", err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("%s is given twice: give it once", subject(syntax.JSONPointer))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is not JSON: it ends too soon, so a quote or a bracket is not closed")
	}
	offset := min(int(syntax.ByteOffset), len(text))
	rest, where := text[offset:], position(text, offset)
	next, _ := utf8.DecodeRune(rest)
	switch {
	case surrogateEscape.Match(rest):
		return fmt.Errorf("%s at %s is half a surrogate pair, and no character: the text may have been cut within an emoji",
			surrogateEscape.Find(rest), where)
	case isTrailingComma(text, offset):
		return fmt.Errorf("it is not JSON: it has a trailing comma at %s: remove the comma before the closing bracket", where)
	case bytes.HasPrefix(rest, []byte("//")), bytes.HasPrefix(rest, []byte("/*")):
		return fmt.Errorf("it is not JSON: it has a comment at %s: remove it", where)
	case unicode.IsLetter(next), unicode.Is(unicode.Quotation_Mark, next) && next != '"':
		return fmt.Errorf("it is not JSON: %w, at %s; %w", syntax.Err, where, ErrUnquoted)
	default:
		return fmt.Errorf("it is not JSON: %w, at %s", syntax.Err, where)
	}
}

// isTrailingComma reports whether offset is at a comma that a closing bracket follows, or at that bracket.
func isTrailingComma(text []byte, offset int) bool {
	if bytes.HasPrefix(text[offset:], []byte(",")) {
		offset++
	}
	before, after := bytes.TrimRight(text[:offset], whitespace), bytes.TrimLeft(text[offset:], whitespace)
	return bytes.HasSuffix(before, []byte(",")) && len(after) > 0 && (after[0] == '}' || after[0] == ']')
}

func position(text []byte, offset int) string {
	before := text[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}

// subject names a value in an error: "items.2.count" in quotes, or "it" for the whole text.
func subject(at jsontext.Pointer) string {
	if at == "" {
		return "it"
	}
	return fmt.Sprintf("%.200q", strings.Join(slices.Collect(at.Tokens()), "."))
}
