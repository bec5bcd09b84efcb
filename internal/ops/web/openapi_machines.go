package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/describe"
)

// addMachine adds the typed paths of a machine's spaces. They share their schemas, so that generated code does too.
func (d *document) addMachine(machine describe.Machine, spaces []string) {
	failed := response{Description: "The handler failed, and its writes were undone.", Content: asJSON(d.define(d.identifier(machine.Name, "error"), failureSchemaOf(machine)))}
	for _, op := range machine.Operations {
		// An empty body stands for {}, but a command whose argument has fields may refuse it.
		required := !takesEmptyObject(op.Argument) || op.Kind != describe.Query && len(op.Argument.Properties) > 0
		body := &requestBody{Required: required, Content: asJSON(d.define(d.identifier(machine.Name, op.Name, "argument"), op.Argument))}
		result := d.define(d.identifier(machine.Name, op.Name, "result"), op.Result)
		call := endpoint{
			Summary: fmt.Sprintf("Run the %s %q on a key.", op.Kind, op.Name), RequestBody: body,
			Parameters: []parameter{keyParameter(), idempotencyParameter()}, Security: d.needs(certs.Write.String()),
			Responses: responses{"200": {Description: "The result.", Content: asJSON(result)}, "422": failed},
		}
		if op.Kind == describe.Query {
			call.Parameters, call.Security = []parameter{keyParameter(), readParameter()}, d.needs(certs.Read.String())
			d.addToSpaces(spaces, "scan", op.Name, endpoint{
				Summary: fmt.Sprintf("Run the query %q on a page of keys.", op.Name), RequestBody: body, Parameters: scanParameters(), Security: call.Security,
				Responses: succeeds("A page.", asJSON(d.define(d.identifier(machine.Name, op.Name, "page"), pageOf(result)))),
			})
		}
		d.addToSpaces(spaces, "call", op.Name, call)
	}
}

func (d *document) addToSpaces(spaces []string, verb, op string, e endpoint) {
	for _, space := range spaces {
		e.ID, e.Tags = d.identifier(space, verb, op), []string{space}
		d.add(http.MethodPost, "/v1/spaces/"+space+"/"+verb+"/"+op, e)
	}
}

func takesEmptyObject(s *jsonschema.Schema) bool { return s.Type == "object" && len(s.Required) == 0 }

// failureSchemaOf names the machine's errors as examples, since a later build may have others.
func failureSchemaOf(machine describe.Machine) *jsonschema.Schema {
	schema := schemaOfReply[failure]()
	schema.Properties["error"] = oneWordOf(machineError)
	for _, name := range machine.Errors {
		schema.Properties["name"].Examples = append(schema.Properties["name"].Examples, name)
	}
	return schema
}

// pageOf returns the schema of a scan's page whose rows have that result.
func pageOf(result *jsonschema.Schema) *jsonschema.Schema {
	page := schemaOfReply[scanPage]()
	row := page.Properties["rows"].Items
	row.Properties["result"], row.Properties["error"] = result, reference(failureSchema)
	return page
}

// identifier joins users' names, whose characters OpenAPI all allows, with dots. Names may hold dots too, so one that
// is taken gets a number.
func (d *document) identifier(names ...string) string {
	id := strings.Join(names, ".")
	for n := 2; d.identifiers[id]; n++ {
		id = fmt.Sprint(strings.Join(names, "."), "_", n)
	}
	d.identifiers[id] = true
	return id
}
