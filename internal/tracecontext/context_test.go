package tracecontext

import (
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"
)

const (
	ids    = "-0123456789abcdef0123456789abcdef-00112233445566aa-"
	parent = "00" + ids + "01"
)

func TestATraceparentIsReadAsTheStandardSays(t *testing.T) {
	for given, want := range map[string]string{
		parent:                   parent,
		" \t" + parent + " ":     parent,
		"00" + ids + "ff":        "00" + ids + "03",
		"07" + ids + "01":        parent,
		"07" + ids + "01-more-x": parent,

		"":                        "",
		"00" + ids + "00":         "",
		"00" + ids + "1":          "",
		"00" + ids + "0g":         "",
		"ff" + ids + "01":         "",
		"0" + ids + "01":          "",
		"07" + ids + "01more":     "",
		parent + "-":              "",
		parent + "," + parent:     "",
		strings.ToUpper(parent):   "",
		strings.Repeat("-", 1000): "",
		"00-00000000000000000000000000000000-00112233445566aa-01": "",
		"00-0123456789abcdef0123456789abcdef-0000000000000000-01": "",
	} {
		got := ""
		if c := Parse([]string{given}, []string{"a=b"}); c != nil {
			got = c.Parent()
		}
		if got != want {
			t.Errorf("%.80q is read as %q, want %q", given, got, want)
		}
	}
	if c := Parse([]string{parent, parent}, nil); c != nil {
		t.Errorf("a repeated header is read as %v", c)
	}
}

func TestATracestateIsJoinedAndCutByWholeMembers(t *testing.T) {
	long, medium := "long="+strings.Repeat("x", 200), "m="+strings.Repeat("x", 118)
	for _, c := range []struct {
		given []string
		want  string
	}{
		{nil, ""},
		{[]string{"a=1 ,\tb=2,", "", "c=3"}, "a=1,b=2,c=3"},
		{[]string{"a=1", long}, "a=1," + long},
		{[]string{long, "a=1", long, long}, "a=1"},
		{[]string{strings.Repeat(medium+",", 6)}, strings.Repeat(medium+",", 3) + medium},
		{[]string{strings.Repeat("x", 1<<20)}, ""},
		{[]string{strings.Repeat("a=1,", 33)}, ""},
		{[]string{"a=1,b=\r\n"}, ""},
		{[]string{"a=é"}, ""},
	} {
		if got := Parse([]string{parent}, c.given).State; got != c.want {
			t.Errorf("%.80q is read as %q, want %q", c.given, got, c.want)
		}
	}
}

func TestAContextCrossesAnRPC(t *testing.T) {
	sent := Parse([]string{parent}, []string{"a=1"})
	ctx := metadata.AppendToOutgoingContext(With(t.Context(), sent), ParentHeader, "the caller's own", "other", "kept")
	headers, _ := metadata.FromOutgoingContext(Outgoing(ctx))
	if got := From(Incoming(metadata.NewIncomingContext(t.Context(), headers))); got == nil || *got != *sent || len(headers["other"]) != 1 {
		t.Errorf("got %v from %v", got, headers)
	}
	if got := From(With(ctx, nil)); got != nil {
		t.Errorf("a context that has left its trace has %v", got)
	}
}
