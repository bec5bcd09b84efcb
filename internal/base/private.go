package base

import (
	"log/slog"
	"regexp"
	"strconv"
	"strings"
)

// withheld stands in a log for users' data.
const withheld = "[withheld]"

// Private marks a log attribute as users' data: a key, a value, or text that a handler wrote. A log
// shows it only if its operator has asked for that.
type Private string

// LogValue hides the text.
func (Private) LogValue() slog.Value { return slog.StringValue(withheld) }

// PrivateQuotes marks a log attribute as a sentence of shardd's own, in which whatever stands in
// quotes, as %q writes them, may be users' data, unless the word before it says that it is a name.
type PrivateQuotes string

// beforeName matches text that ends by introducing a name which an operator or a programmer chose. Logs show those.
var beforeName = regexp.MustCompile(`\b(space|machine|node|zone|timer) $`)

// LogValue hides what is quoted, other than names, and all that follows a quote which is never closed.
func (p PrivateQuotes) LogValue() slog.Value {
	var shown strings.Builder
	rest := string(p)
	for {
		start := strings.IndexByte(rest, '"')
		if start < 0 {
			return slog.StringValue(shown.String() + rest)
		}
		shown.WriteString(rest[:start])
		quoted, err := strconv.QuotedPrefix(rest[start:])
		switch {
		case err != nil:
			return slog.StringValue(shown.String() + withheld)
		case beforeName.MatchString(rest[:start]):
			shown.WriteString(quoted)
		default:
			shown.WriteString(withheld)
		}
		rest = rest[start+len(quoted):]
	}
}
