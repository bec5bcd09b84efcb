// Package describe tells those who lack a machine's Go types what it offers, with a JSON Schema for each type.
//
// Each schema stands alone and has no reference, so it can be put into any document as it is.
package describe

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
)

// Machine is a machine as one build has it. Its lists are in order of name, and never nil.
type Machine struct {
	Name string `json:"name"`
	// Version is the highest that the build can run.
	Version    base.Version `json:"version"`
	Operations []Operation  `json:"operations"`
	Fields     []Field      `json:"fields"`
	Timers     []string     `json:"timers"`
	Errors     []string     `json:"errors"`
}

// Kind tells commands from queries, and values from tables.
type Kind string

// The kinds of operation, and of field.
const (
	Command Kind = "command"
	Query   Kind = "query"
	Value   Kind = "value"
	Table   Kind = "table"
)

// Operation is a command or a query.
type Operation struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Since is the version of the machine that added it.
	Since    base.Version       `json:"since"`
	Argument *jsonschema.Schema `json:"argument"`
	Result   *jsonschema.Schema `json:"result"`
}

// Field is a value or a table.
type Field struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Key is nil unless it is a table, and Value is then that of each row.
	Key   *jsonschema.Schema `json:"key,omitempty"`
	Value *jsonschema.Schema `json:"value"`
}

// Of describes a machine.
func Of(m *definition.Machine) Machine {
	d := Machine{
		Name: m.Name(), Version: m.Version(), Operations: []Operation{}, Fields: []Field{},
		Timers: append([]string{}, m.Claimed("timer")...), Errors: append([]string{}, m.Claimed("error")...),
	}
	for _, op := range m.Operations() {
		described := Operation{op.Name, Command, m.Needs(op.Name), schemaOf(op.Argument, given), schemaOf(op.Result, returned)}
		if op.Query {
			described.Kind = Query
		}
		d.Operations = append(d.Operations, described)
	}
	for _, f := range m.Fields() {
		described := Field{Name: f.Name, Kind: Value, Value: schemaOf(f.Type, stored)}
		if f.RowKey != nil {
			described.Kind, described.Key = Table, keySchema(f.RowKey.Go)
		}
		d.Fields = append(d.Fields, described)
	}
	return d
}

func keySchema(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.String {
		return &jsonschema.Schema{Type: "string"}
	}
	return scalarSchema(t)
}
