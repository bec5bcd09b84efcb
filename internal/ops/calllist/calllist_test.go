package calllist

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
)

func TestParseKeepsKeysAndArgumentsExact(t *testing.T) {
	calls, err := Parse([]byte("\ufeff\r\n" + `[
		{"space": "a", "key": "", "op": "add", "arg": 9007199254740993, "idempotency_key": "once"},
		{"space": "b", "key_base64": "/wA=", "op": "get"}]`))
	if err != nil || len(calls) != 2 {
		t.Fatalf("got %v, %v", calls, err)
	}
	if c := calls[0]; len(c.GetKey()) != 0 || c.GetJson() != "9007199254740993" || c.GetIdempotencyKey() != "once" {
		t.Errorf("the first call is %v", c)
	}
	if c := calls[1]; c.GetSpace() != "b" || string(c.GetKey()) != "\xff\x00" || c.GetOperation() != "get" || c.GetArgument() != nil {
		t.Errorf("the second call is %v", c)
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	const good = `{"space":"a","key":"k","op":"add"}`
	for _, c := range []struct{ text, words string }{
		{good, "a JSON array of calls"},
		{"[" + good + ",]", "cannot be read"},
		{"[" + good + "][]", "cannot be read"},
		{"[" + good + ",null]", "call 1"},
		{`[{"space":"a","op":"add"}]`, `call 0: it needs a "space", a "key" and an "op"`},
		{`[{"space":"a","key":7,"op":"add"}]`, "key"},
		{`[{"space":"a","key":"k","op":"add","args":1}]`, "args"},
		{`[{"space":"a","key":"k","op":"add","arg":1,"arg":2}]`, "arg"},
		{`[{"space":"a","key":"k","key_base64":"aw==","op":"add"}]`, "give one"},
		{`[{"space":"a","key":"` + "\xe9" + `","op":"add"}]`, "UTF-8"},
		{"[" + strings.Repeat(good+",", base.MaxTransactionKeys) + good + "]", "the limit is"},
	} {
		if _, err := Parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%.80s: got error %v, want one with %q", c.text, err, c.words)
		}
	}
}
