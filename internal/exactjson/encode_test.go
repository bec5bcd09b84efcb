package exactjson

import (
	"encoding/json"
	"errors"
	"testing"
	"time"
)

// `make jsonv2` runs these tests on the second version of encoding/json.

type record struct {
	Text    string
	More    []*string
	ByName  map[string]int
	When    time.Time
	Hidden  hidden
	Raw     raw
	Skipped string `json:"-"`
}

// hidden encodes itself through encoding/json, and raw as text.
type (
	hidden struct{ text string }
	raw    []byte
)

func (h hidden) MarshalJSON() ([]byte, error)     { return json.Marshal(h.text) }
func (h *hidden) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &h.text) }
func (r raw) MarshalText() ([]byte, error)        { return r, nil }

func (r *raw) UnmarshalText(text []byte) error {
	*r = append(raw(nil), text...)
	return nil
}

func TestTextThatIsNotUTF8IsRefused(t *testing.T) {
	const bad = "caf\xe9"
	for _, r := range []record{
		{Text: bad}, {Text: replacement + bad}, {More: []*string{nil, new(bad)}}, {ByName: map[string]int{bad: 1}},
		{Hidden: hidden{bad}}, {Raw: raw(bad)}, {Text: bad, Skipped: replacement},
	} {
		if text, err := Encode(r); !errors.Is(err, ErrNotUTF8) {
			t.Errorf("%+v gave %s, %v", r, text, err)
		}
	}
}

func TestTheReplacementCharacterItselfIsText(t *testing.T) {
	shared := new(replacement)
	for _, r := range []record{
		{Text: replacement, When: time.Now(), Skipped: "\xff"}, {Text: `\ufffd`}, {More: []*string{shared, shared}},
		{ByName: map[string]int{replacement: 1}}, {Hidden: hidden{replacement}}, {Raw: raw(replacement)},
	} {
		if _, err := Encode(r); err != nil {
			t.Errorf("%+v gave %v", r, err)
		}
	}
}
