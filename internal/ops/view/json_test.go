package view

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestJSONHoldsNothingThatATerminalObeys(t *testing.T) {
	const text = "é😀\x1b[2J\u009b2J\x7f\u202e"
	var out strings.Builder
	var back string
	if err := Write(&out, text); err != nil || out.String() != `"é😀\u001b[2J\u009b2J\u007f\u202e"`+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("it reads back as %q, %v", back, err)
	}
}
