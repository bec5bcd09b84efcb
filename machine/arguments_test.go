package machine_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shardd/shardd/internal/calling"
)

type payment struct {
	Amount int    `json:"amount"`
	Note   string `json:"note"`
	Pair   [2]int `json:"pair"`
}

// misreadings are the arguments that encoding/json takes for something else, with what it makes of them.
var misreadings = []struct{ text, refusal, logged string }{
	{`{"amount":5,"amount":500}`, `"amount" is given twice`, `"amount":500`},
	{`{"amount":5,"AMOUNT":500}`, `"AMOUNT" is given twice`, `"amount":500`},
	{`{"note":"\ud83d"}`, `half a surrogate pair`, "\"note\":\"\uFFFD\""},
	{`{"pair":[1,2,3]}`, `"pair" must be an array of length 2`, `"pair":[1,2]`},
	{`{"pair":[1]}`, `"pair" must be an array of length 2`, `"pair":[1,0]`},
	{`{"amount":null}`, `"amount" cannot be null`, `"amount":0`},
}

func TestAnArgumentThatWouldBeMisreadIsRefused(t *testing.T) {
	e := newEcho[payment](t)
	for _, c := range misreadings {
		_, err := e.json(c.text)
		wantError(t, err, calling.ErrNotApplied, c.refusal)
	}
}

// Replicas of earlier builds apply the same entries, and old logs are replayed.
func TestALoggedArgumentAppliesAsItAlwaysHas(t *testing.T) {
	e := newEcho[payment](t)
	for _, c := range misreadings {
		if got, err := e.raw(c.text); err != nil || !strings.Contains(got, c.logged) {
			t.Errorf("%s gave %s, %v; want %s", c.text, got, err, c.logged)
		}
	}
}

func TestEveryEncodingNamesTheCauseOfBadJSON(t *testing.T) {
	for _, call := range []func(string) (string, error){
		newEcho[payment](t).json, newEcho[string](t).json, newEcho[[]byte](t).json, newEcho[int](t).json,
		newEcho[*structpb.Struct](t).json,
	} {
		for text, cause := range map[string]string{
			`{"base64":"YQ==",}`:                "trailing comma",
			`{"base64":"YQ==","base64":"Yg=="}`: "given twice",
			`"\ud83d"`:                          "half a surrogate pair",
			"\xff\xfe1\x00":                     "UTF-16",
		} {
			_, err := call(text)
			wantError(t, err, calling.ErrNotApplied, cause)
		}
	}
}

func TestRefusalsNameNoGoType(t *testing.T) {
	for _, text := range []string{`[]`, `null`, `{"amount":"5"}`, `{"cost":5}`, `{,}`} {
		_, err := newEcho[payment](t).json(text)
		if err == nil || strings.Contains(err.Error(), "payment") || strings.Contains(err.Error(), "json:") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
