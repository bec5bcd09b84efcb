package web

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// These types are the parts of OpenAPI 3.1 that the node's document uses.

type document struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title       string `json:"title"`
		Version     string `json:"version"`
		Description string `json:"description"`
	} `json:"info"`
	// Paths holds the endpoints by path, and then by method in lower case.
	Paths      map[string]map[string]endpoint `json:"paths"`
	Components struct {
		Schemas         map[string]*jsonschema.Schema `json:"schemas"`
		SecuritySchemes map[string]securityScheme     `json:"securitySchemes,omitempty"`
	} `json:"components"`

	// identifiers holds those that have been made from users' names.
	identifiers map[string]bool
}

type securityScheme struct {
	Type string `json:"type"`
}

// endpoint is what OpenAPI calls an operation, a word that has two other meanings here.
type endpoint struct {
	ID          string                `json:"operationId"`
	Tags        []string              `json:"tags,omitempty"`
	Summary     string                `json:"summary"`
	Description string                `json:"description,omitempty"`
	Parameters  []parameter           `json:"parameters,omitempty"`
	RequestBody *requestBody          `json:"requestBody,omitempty"`
	Responses   responses             `json:"responses"`
	Security    []map[string][]string `json:"security,omitempty"`

	// untimed is set for a route of the API that takes no timeout.
	untimed bool
}

// parameter also describes a response's header, which has neither Name nor In.
type parameter struct {
	Name        string             `json:"name,omitempty"`
	In          string             `json:"in,omitempty"`
	Required    bool               `json:"required,omitempty"`
	Description string             `json:"description,omitempty"`
	Schema      *jsonschema.Schema `json:"schema"`
}

type requestBody struct {
	Required bool    `json:"required"`
	Content  content `json:"content"`
}

// responses are by status.
type responses map[string]response

type response struct {
	Description string               `json:"description"`
	Headers     map[string]parameter `json:"headers,omitempty"`
	Content     content              `json:"content"`
}

// content is by media type.
type content map[string]media

type media struct {
	Schema *jsonschema.Schema `json:"schema,omitempty"`
}

func asJSON(schema *jsonschema.Schema) content { return content{"application/json": {schema}} }

// succeeds returns the responses of an endpoint that answers with c. Its failures are added later.
func succeeds(description string, c content) responses {
	return responses{"200": {Description: description, Content: c}}
}

func typed(name string) *jsonschema.Schema { return &jsonschema.Schema{Type: name} }

func oneWordOf(words ...any) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: words}
}

func arrayOf(items *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "array", Items: items}
}

// anyJSON has a description, without which it would be written as the word true. Some tools cannot read that.
func anyJSON() *jsonschema.Schema { return &jsonschema.Schema{Description: "any JSON"} }

func inQuery(name string, schema *jsonschema.Schema, description string) parameter {
	return parameter{Name: name, In: "query", Schema: schema, Description: description}
}

func inHeader(name, description string) parameter {
	return parameter{Name: name, In: "header", Schema: typed("string"), Description: description}
}

func (p parameter) required() parameter {
	p.Required = true
	return p
}

// define makes a schema one of the document's components, and returns a reference to it.
func (d *document) define(name string, schema *jsonschema.Schema) *jsonschema.Schema {
	d.Components.Schemas[name] = schema
	return reference(name)
}

func reference(name string) *jsonschema.Schema {
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}

// schemaOfReply describes a type that the routes encode, so that the document follows the code.
func schemaOfReply[Reply any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Reply](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte]():            {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[time.Time]():         {Type: "string", Format: "date-time"},
		reflect.TypeFor[json.RawMessage]():   anyJSON(),
		reflect.TypeFor[jsonschema.Schema](): {Type: "object", Description: "a JSON Schema"},
	}})
	if err != nil {
		panic("the type of a reply has no schema: " + err.Error())
	}
	fitToReplies(schema)
	return schema
}

// fitToReplies applies promises that Go's types do not show. A list is never null, nor is a member that may be left
// out, and a later release may add members to any object.
func fitToReplies(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Items != nil {
		forbidNull(s)
		fitToReplies(s.Items)
	}
	for name, member := range s.Properties {
		s.AdditionalProperties = nil
		if !slices.Contains(s.Required, name) {
			forbidNull(member)
		}
		fitToReplies(member)
	}
}

func forbidNull(s *jsonschema.Schema) {
	if others := slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" }); len(others) == 1 {
		s.Type, s.Types = others[0], nil
	}
}
