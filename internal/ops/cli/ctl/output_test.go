package ctl

import (
	"strings"
	"testing"
)

func TestAValueStaysTextOnATerminalUnlessItIsRaw(t *testing.T) {
	const value = "é\t\x1b]0;title\a\r\n\u009b2J\xff"
	for _, c := range []struct {
		terminal, raw bool
		want          string
	}{
		{terminal: true, want: "é\t" + `\x1b]0;title\a\r` + "\n" + `\u009b2J\xff` + "\n"},
		{terminal: true, raw: true, want: value},
		{want: value + "\n"},
	} {
		var out strings.Builder
		if err := (output{stdout: &out, terminal: c.terminal}).value([]byte(value), c.raw); err != nil || out.String() != c.want {
			t.Errorf("%+v: got %q, %v", c, out.String(), err)
		}
	}
}
