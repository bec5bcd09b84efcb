package cli

import (
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestLiteralIsSafeAndReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(t, "bytes"))
		shown := Literal(text)
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) || Escape(shown) != shown {
			t.Fatalf("%q is not safe for a terminal", shown)
		}
		back := shown
		if shown[0] == '"' {
			back, _ = strconv.Unquote(shown)
		}
		if back != text {
			t.Fatalf("%q is shown as %s, which reads as %q", text, shown, back)
		}
	})
}
