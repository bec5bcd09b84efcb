package base

import (
	"log/slog"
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
// quotes, as %q writes them, may be users' data.
type PrivateQuotes string

// LogValue hides what is quoted, and all that follows a quote which is never closed.
func (p PrivateQuotes) LogValue() slog.Value {
	var shown strings.Builder
	rest := string(p)
	for {
		start := strings.IndexByte(rest, '"')
		if start < 0 {
			return slog.StringValue(shown.String() + rest)
		}
		shown.WriteString(rest[:start] + withheld)
		quoted, err := strconv.QuotedPrefix(rest[start:])
		if err != nil {
			return slog.StringValue(shown.String())
		}
		rest = rest[start+len(quoted):]
	}
}
