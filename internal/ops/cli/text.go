package cli

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape returns text with all that a terminal would obey rather than show written as Go escapes.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError || !strconv.IsGraphic(r) {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// EscapeLines is Escape for text that has the terminal to itself, so it keeps its newlines and tabs.
func EscapeLines(text string) string {
	var out strings.Builder
	for {
		i := strings.IndexAny(text, "\n\t")
		if i < 0 {
			return out.String() + Escape(text)
		}
		out.WriteString(Escape(text[:i]))
		out.WriteByte(text[i])
		text = text[i+1:]
	}
}

// Literal returns a key or a value as it is if that reads back exactly, and otherwise in quotes.
func Literal(text string) string {
	if text == "" || text[0] == '"' || strings.TrimSpace(text) != text || Escape(text) != text {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// Count returns "1 node" or "3 nodes".
func Count[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatUint(uint64(n), 10) + " " + noun
}
