package fieldjson

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/strictjson"
)

// Trust is whether fields may hold what this build's types do not know.
type Trust bool

const (
	// KnownOnly refuses such a thing, which in text that a person wrote is most likely a slip.
	KnownOnly Trust = false
	// AnyStored takes all that Append can write.
	AnyStored Trust = true
)

// Parse undoes Append. The fields are in order of name, and share no memory with text.
func Parse(m *definition.Machine, text []byte, trust Trust) ([]Field, error) {
	if err := strictjson.Check(text); err != nil {
		return nil, err
	}
	return Read(m, jsontext.NewDecoder(bytes.NewBuffer(text)), trust)
}

// Read is Parse for a decoder's next value.
func Read(m *definition.Machine, from *jsontext.Decoder, trust Trust) ([]Field, error) {
	p := parser{machine: m, from: from, trust: trust}
	err := p.members(p.field)
	if errors.Is(err, errNoObject) {
		return nil, errors.New(`the fields must be an object, such as {"count": 2}`)
	} else if err != nil {
		return nil, err
	}
	slices.SortFunc(p.fields, byName)
	for i, f := range p.fields {
		if i > 0 && f.Name == p.fields[i-1].Name {
			return nil, fmt.Errorf("field %.64q is given twice, in two spellings", f.Name)
		}
	}
	return p.fields, nil
}

type parser struct {
	machine *definition.Machine
	from    *jsontext.Decoder
	trust   Trust
	fields  []Field
}

var errNoObject = errors.New("it is no object")

// members reads an object. It passes each name to member, which must read that name's value.
func (p *parser) members(member func(name string, escaped bool) error) error {
	if token, err := p.from.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errNoObject
	}
	for {
		token, err := p.from.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		name, escaped, err := parseName(token.String())
		if err != nil {
			return err
		}
		if err := member(name, escaped); err != nil {
			return err
		}
	}
}

func (p *parser) field(name string, escaped bool) (err error) {
	switch f := p.machine.Field(name); {
	case (f == nil || escaped) && p.trust == KnownOnly:
		return fmt.Errorf("machine %q has no field %.64q; %s", p.machine.Name(), name, p.offers())
	case f == nil || escaped:
		err = p.value(nil, name)
	case f.RowKey == nil:
		err = p.value(f, name)
	default:
		err = p.members(func(key string, escaped bool) error { return p.row(f, key, escaped) })
	}
	if errors.Is(err, errNoObject) {
		return fmt.Errorf("field %q is a table, so it must be an object of its rows", name)
	} else if err != nil {
		return fmt.Errorf("field %.64q: %w", name, err)
	}
	return nil
}

func (p *parser) offers() string {
	if names := p.machine.Claimed("field"); len(names) > 0 {
		return "its fields: " + strings.Join(names, ", ")
	}
	return "it has none"
}

func (p *parser) row(table *definition.Field, key string, escaped bool) error {
	stored, ok := key, true
	if !escaped {
		stored, ok = table.RowKey.FromText(key)
	} else if p.trust == KnownOnly {
		_, ok = table.RowKey.ToText(key)
	}
	if !ok {
		return fmt.Errorf("%.64q is no key of the table: give a whole number that fits %v, in plain decimal", key, table.RowKey.Go.Kind())
	}
	if err := p.value(table, table.Name+"\x00"+stored); err != nil {
		return fmt.Errorf("row %.64q: %w", key, err)
	}
	return nil
}

func (p *parser) value(f *definition.Field, name string) error {
	if len(name) > base.MaxKeyBytes {
		return fmt.Errorf("its name and table key are %d bytes, over the limit of %d", len(name), base.MaxKeyBytes)
	}
	text, err := p.from.ReadValue()
	if err != nil {
		return err
	}
	stored, err := parseValue(f, text, p.trust)
	p.fields = append(p.fields, Field{name, stored})
	return err
}
