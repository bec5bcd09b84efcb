package dump

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/fieldjson"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/strictjson"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// The years that a timer's time may lie in, as for a handler.
const firstYear, lastYear = 1971, 2250

// lineReader turns lines into rows.
type lineReader struct {
	machine *definition.Machine
	// op is nil if the lines are an export's.
	op      *definition.Operation
	text    bytes.Buffer
	decoder jsontext.Decoder
}

// members is a line's, each of which is nil if it is absent. They alias the line.
type members struct {
	key, keyBase64, arg, fields, timers, continues, unknown jsontext.Value
}

// read returns a line's key, and the argument of its row. The line is trimmed, and not empty.
func (r *lineReader) read(line []byte) (key string, argument []byte, _ error) {
	m, err := r.split(line)
	if err != nil {
		return "", nil, cmp.Or(r.whyNoObject(line), err)
	}
	key, err = m.readKey()
	if err != nil {
		return "", nil, err
	}
	if r.op == nil {
		argument, err = r.exported(&m)
		return key, argument, err
	}
	argument, err = r.op.ArgumentFromJSON(m.arg)
	if len(argument) > base.MaxValueBytes {
		err = fmt.Errorf("its argument has %d bytes, and the limit is %d", len(argument), base.MaxValueBytes)
	}
	return key, argument, err
}

// open returns the decoder, at the start of text.
func (r *lineReader) open(text []byte) *jsontext.Decoder {
	r.text = *bytes.NewBuffer(text)
	r.decoder.Reset(&r.text)
	return &r.decoder
}

var errNoObject = errors.New("it is not one JSON object")

func (r *lineReader) split(line []byte) (m members, _ error) {
	decoder := r.open(line)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return m, errNoObject
	}
	for {
		name, err := decoder.ReadToken()
		if err != nil {
			return m, err
		}
		if name.Kind() == '}' {
			break
		}
		place, err := r.placeOf(&m, name.String())
		if err != nil {
			return m, err
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return m, err
		}
		end := int(decoder.InputOffset())
		*place = line[end-len(value) : end]
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return m, errNoObject
	}
	return m, nil
}

func (r *lineReader) placeOf(m *members, name string) (*jsontext.Value, error) {
	switch exported := r.op == nil; {
	case name == "key":
		return &m.key, nil
	case name == "key_base64":
		return &m.keyBase64, nil
	case name == "arg" && exported:
		return nil, errors.New(`it has an "arg", so name the command to run, with --op`)
	case name == "arg":
		return &m.arg, nil
	case name == "fields" && !exported:
		return nil, errors.New(`it has "fields", as an export does: import that without --op`)
	case name == "fields":
		return &m.fields, nil
	case name == "timers" && exported:
		return &m.timers, nil
	case name == "continues" && exported:
		return &m.continues, nil
	case name == "unknown" && exported:
		return &m.unknown, nil
	default:
		return nil, fmt.Errorf("it has a member %.64q, and a line is %s", name, r.example())
	}
}

func (r *lineReader) example() string {
	if r.op == nil {
		return `{"key": "...", "fields": {...}}`
	}
	return `{"key": "...", "arg": ...}`
}

// whyNoObject says what a line is instead, or returns nil if it is one JSON object.
func (r *lineReader) whyNoObject(line []byte) error {
	if err := strictjson.CheckEncoding(line); err != nil {
		return err
	}
	err := strictjson.Check(line)
	switch {
	case line[0] == '[':
		return fmt.Errorf("it begins a JSON array, and an import takes JSON Lines, one %s to a line: `jq -c '.[]'` converts it", r.example())
	case line[0] != '{' && err != nil && !bytes.Contains(line, []byte(`":`)) && bytes.ContainsAny(line, ",;\t|"):
		return fmt.Errorf("it looks like CSV, and an import takes JSON Lines: convert each row to %s", r.example())
	case line[0] != '{':
		return fmt.Errorf("it is %.40q, and must be a JSON object: %s", line, r.example())
	case string(line) == "{":
		return errors.New("its object goes on in the next line, and an import takes one to a line: `jq -c .` converts it")
	case err != nil && bytes.Contains(line, []byte("}\r{")):
		return errors.New("its lines end in CR alone: save it with LF or CRLF")
	case err != nil:
		return errors.New(strings.Replace(err.Error(), "line 1, column", "column", 1))
	default:
		return nil
	}
}

func (m *members) readKey() (string, error) {
	text := m.key
	switch {
	case m.key != nil && m.keyBase64 != nil:
		return "", errors.New(`it has both "key" and "key_base64": give one`)
	case m.keyBase64 != nil:
		text = m.keyBase64
	case m.key == nil:
		return "", errors.New(`it has no "key"`)
	}
	key, err := jsontext.AppendUnquote(nil, text)
	if err != nil {
		return "", fmt.Errorf("its key is %.64s, and must be a string, in double quotes", text)
	}
	if m.keyBase64 != nil {
		key, err = base64.StdEncoding.AppendDecode(nil, key)
	}
	if err != nil {
		return "", errors.New(`its "key_base64" is not standard base64`)
	}
	if len(key) > base.MaxKeyBytes {
		return "", fmt.Errorf("its key has %d bytes, and the limit is %d", len(key), base.MaxKeyBytes)
	}
	return string(key), nil
}

func (r *lineReader) exported(m *members) ([]byte, error) {
	for _, flag := range []jsontext.Value{m.continues, m.unknown} {
		if flag != nil && flag.Kind() != 't' && flag.Kind() != 'f' {
			return nil, errors.New(`"continues" and "unknown" must be true or false`)
		}
	}
	if m.fields == nil {
		return nil, fmt.Errorf(`it has no "fields": a line is %s`, r.example())
	}
	trust := fieldjson.Trust(m.unknown.Kind() == 't')
	fields, err := fieldjson.Read(r.machine, r.open(m.fields), trust)
	if err != nil {
		return nil, err
	}
	key, size := &pb.ImportedKey{Continues: m.continues.Kind() == 't'}, 0
	for _, f := range fields {
		key.Fields = append(key.Fields, &sharddpb.Batch_Field{Name: []byte(f.Name), Value: f.Value})
		size += len(f.Name) + len(f.Value)
	}
	key.Timers, err = r.timers(m.timers, trust)
	switch {
	case err != nil:
		return nil, err
	case len(fields)+len(key.Timers) == 0:
		return nil, errors.New("it has no field and no timer, so there is nothing to store")
	case size > base.MaxWriteBytes || len(fields) > base.MaxWrites:
		return nil, fmt.Errorf(`it has %d values and rows of %d bytes, and the limits are %d and %d: put some in a later line, with "continues": true`,
			len(fields), size, base.MaxWrites, base.MaxWriteBytes)
	}
	return wire.Encode(key), nil
}

func (r *lineReader) timers(text jsontext.Value, trust fieldjson.Trust) (timers []*sharddpb.Batch_Annex, _ error) {
	if text == nil {
		return nil, nil
	}
	var due map[string]string
	if json.Unmarshal(text, &due) != nil {
		return nil, errors.New(`its "timers" must be an object of times, such as {"remind": "2030-01-31T09:00:00Z"}`)
	}
	for _, name := range slices.Sorted(maps.Keys(due)) {
		possible := name != "" && name < wire.BuiltInTimers && len(name) <= base.MaxNameBytes
		if r.machine.Timer(name) == nil && (trust == fieldjson.KnownOnly || !possible) {
			return nil, fmt.Errorf("machine %q has no timer %.64q", r.machine.Name(), name)
		}
		at, err := time.Parse(time.RFC3339, strings.Replace(due[name], " ", "T", 1))
		if err != nil {
			return nil, fmt.Errorf(`timer %q is due at %.64q: give a time with its zone, such as "2030-01-31T09:00:00Z" or "2030-01-31T09:00:00+01:00"`, name, due[name])
		}
		if year := at.UTC().Year(); year < firstYear || year > lastYear {
			return nil, fmt.Errorf("timer %q is due in the year %d, which is not from %d to %d", name, year, firstYear, lastYear)
		}
		timers = append(timers, &sharddpb.Batch_Annex{Name: []byte(name), Time: int64(base.TimeOf(at))})
	}
	return timers, nil
}
