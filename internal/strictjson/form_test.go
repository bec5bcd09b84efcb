package strictjson

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

type order struct {
	customer
	Amount   int64 `json:"amount"`
	Pair     [2]int
	Lines    []order
	Next     *order
	ByName   map[string]uint8
	ByNumber map[int]bool
	ByHost   map[netip.Addr]bool
	When     time.Time
	Host     netip.Addr
	Blob     []byte
	Raw      json.RawMessage
	Count    int    `json:",string"`
	Keep     string `machine:"duration"`
	Wrapped  wrapped
	Labels   labels
	Maybe    maybe
	ID, Id   string //nolint:staticcheck // The test needs two names that differ only in case.
}

type customer struct{ Name string }

// wrapped decodes itself through a struct, and labels through a map.
type (
	wrapped struct{ Size int8 }
	labels  struct{ all map[string]string }
)

func (w *wrapped) UnmarshalJSON(text []byte) error {
	type plain wrapped
	return json.Unmarshal(text, (*plain)(w))
}

func (l *labels) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &l.all) }
func (l labels) MarshalJSON() ([]byte, error)     { return json.Marshal(l.all) }

// maybe has null among its values, and is not a pointer.
type maybe struct{ n *int }

func (m *maybe) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &m.n) }
func (m maybe) MarshalJSON() ([]byte, error)     { return json.Marshal(m.n) }

var refusals = map[string]string{
	`{"amount":5,"amount":500}`:              `"amount" is given twice`,
	`{"amount":5,"\u0061mount":500}`:         `"amount" is given twice`,
	`{"amount":5,"AMOUNT":500}`:              `"AMOUNT" is given twice, the first time as "amount"`,
	`{"Lines":[{},{"name":"a","Name":"b"}]}`: `"Lines.1.Name" is given twice`,
	`{"Lines":[],"Line\u017f":[]}`:           `is given twice`,
	`{"ByName":{"a":1,"a":2}}`:               `"ByName.a" is given twice`,
	`{"ByNumber":{"1":true,"01":false}}`:     `"ByNumber.01" is given twice, the first time as "1"`,
	`{"ByHost":{"::1":true,"0::1":false}}`:   `"ByHost.0::1" is given twice`,
	`{"Raw":[{"a":1,"a":2}]}`:                `"Raw.0.a" is given twice`,
	`{"Wrapped":{"size":1,"SIZE":2}}`:        `"Wrapped.SIZE" is given twice`,

	`{"Name":"\ud83d"}`:         `\ud83d at line 1, column 10 is half a surrogate pair`,
	`{"Name":"\uDE00 and on"}`:  `half a surrogate pair`,
	`{"Name":"\ud83d\ud83d"}`:   `half a surrogate pair`,
	`{"ByName":{"a\ud83dz":1}}`: `half a surrogate pair`,

	`{"Pair":[1,2,3]}`:        `"Pair" must be an array of length 2, not 3`,
	`{"Next":{"Pair":[1]}}`:   `"Next.Pair" must be an array of length 2, not 1`,
	`null`:                    `it cannot be null: give an object with "amount", "Pair"`,
	`{"amount":null}`:         `"amount" cannot be null: give a whole number`,
	`{"Pair":[1,null]}`:       `"Pair.1" cannot be null`,
	`{"Pair":null}`:           `"Pair" cannot be null`,
	`{"Lines":[null]}`:        `"Lines.0" cannot be null`,
	`{"ByName":{"a":null}}`:   `"ByName.a" cannot be null`,
	`{"When":null}`:           `"When" cannot be null`,
	`{"Host":null}`:           `"Host" cannot be null`,
	`{"Wrapped":null}`:        `"Wrapped" cannot be null`,
	`{"Count":"null"}`:        `"Count" must be a string that holds a whole number`,
	`{"Keep":"1M"}`:           `"Keep" is "1M": the unit M is ambiguous`,
	`{"Keep":10}`:             `"Keep" must be a time with its unit`,
	`{"amount":"5"}`:          `to 9223372036854775807, not the string "5"`,
	`{"amount":5.0}`:          `not 5.0, which has a point`,
	`{"amount":1.5}`:          `"amount" must be a whole number`,
	`{"ByName":{"a":256}}`:    `"ByName.a" must be a whole number from 0 to 255, not 256`,
	`{"ByNumber":{"x":1}}`:    `the name "ByNumber.x" is not valid: give a whole number`,
	`{"When":"today"}`:        `"When" must be a time such as`,
	`{"Host":"x"}`:            `"Host" is not valid`,
	`{"Host":1}`:              `"Host" must be a string, not 1`,
	`{"Blob":"!"}`:            `"Blob" must be a string in standard base64`,
	`{"Count":5}`:             `"Count" must be a string that holds`,
	`{"Wrapped":{"Size":[]}}`: `"Wrapped.Size" must be a whole number from -128 to 127`,
	`{"Next":{"cost":1}}`:     `unknown field "Next.cost"`,
	`[]`:                      `it must be an object with`,

	"{\n  \"amount\": 5,\n}": `trailing comma`,
	`{"Pair":[1,2, ]}`:       `trailing comma`,
	`{"amount":5 // five`:    `a comment at line 1, column 13`,
	`{'amount':5}`:           `need double quotes`,
	`{“amount”:5}`:           `need double quotes`,
	`{amount:5}`:             `need double quotes`,
	`{"amount":5`:            `ends too soon`,
	`{} {}`:                  `more text follows`,
	` `:                      `it is empty`,
	"\xff\xfe{\x00}\x00":     `UTF-16`,
	"{\x00}\x00":             `UTF-16`,
	"\x00{\x00}":             `UTF-16`,
	"{\"Name\":\"caf\xe9\"}": `not UTF-8`,
}

func TestWhatWouldBeMisreadIsRefusedInTheTermsOfJSON(t *testing.T) {
	for text, words := range refusals {
		_, _, err := FormOf[order]().Read([]byte(text))
		if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "Go ") {
			t.Errorf("%s: got %v, want %s", text, err, words)
		}
	}
}

var admitted = []string{
	`{}`,
	`{"AMOUNT":5,"name":"\ud83d\ude00 \ufffd","Pair":[1,2],"Count":"7","Blob":[1,2]}`,
	`{"Lines":null,"Next":null,"ByName":null,"Blob":null,"Raw":null,"Maybe":null,"Labels":null}`,
	`{"ID":"a","Id":"b","ByName":{"a":1,"A":2},"Labels":{"a":"1","A":"2"},"Raw":{"a":null,"A":2}}`,
	`{"ByNumber":{"1":true,"-1":false},"When":"2030-01-31T09:00:00Z","Host":"::1","Keep":"90s"}`,
}

func TestWhatHasOneMeaningIsReadAsEver(t *testing.T) {
	for _, text := range admitted {
		var want order
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		got, plain, err := FormOf[order]().Read([]byte(text))
		if err != nil || string(plain) != text || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %s, %v", text, got, plain, err)
		}
	}
}

func TestDurationsAreRespelledForGo(t *testing.T) {
	got, plain, err := FormOf[order]().Read([]byte(`{"Keep": "1d" , "Next": {"Keep": "10 S"}}`))
	if want := `{"Keep": "24h0m0s" , "Next": {"Keep": "10s"}}`; string(plain) != want || got.Keep != "24h0m0s" || err != nil {
		t.Errorf("got %q in %s, %v; want %s", got.Keep, plain, err, want)
	}
}

// FuzzRead checks that no text makes Read panic or change it, and that what Read admits is the same to encoding/json.
func FuzzRead(f *testing.F) {
	for text := range refusals {
		f.Add(text)
	}
	for _, text := range admitted {
		f.Add(text)
	}
	form := FormOf[order]()
	f.Fuzz(func(t *testing.T, text string) {
		given := []byte(text)
		got, plain, err := form.Read(given)
		if string(given) != text {
			t.Fatalf("the text became %q", given)
		}
		if err != nil {
			return
		}
		var want order
		if err := json.Unmarshal(plain, &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, and encoding/json has %+v, %v", got, want, err)
		}
	})
}
