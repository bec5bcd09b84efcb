package web

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/shardd/shardd/internal/describe"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// openAPI makes the document anew for each caller, from the spaces that the services let that caller see.
func (h *handler) openAPI(w http.ResponseWriter, r *http.Request) error {
	return answer(h, w, r, nil, func(ctx context.Context, _ params, local bool) (*document, error) {
		list, err := h.admin.ListSpaces(ctx, &sharddpb.ListSpacesRequest{Local: local})
		if err != nil {
			return nil, err
		}
		spacesOf := map[string][]string{}
		for _, status := range list.GetSpaces() {
			space := status.GetSpace()
			spacesOf[space.GetMachine()] = append(spacesOf[space.GetMachine()], space.GetName())
		}
		d := h.newDocument()
		for _, name := range slices.Sorted(maps.Keys(spacesOf)) {
			switch machine, err := h.machine(ctx, name); {
			case refusal.Is(err, refusal.NotFound):
				d.Info.Description += fmt.Sprintf(" The spaces of machine %q have no paths of their own, since no node has it.", name)
			case err != nil:
				return nil, err
			default:
				d.addMachine(machine, spacesOf[name])
			}
		}
		return d, nil
	})
}

func (h *handler) machine(ctx context.Context, name string) (machine describe.Machine, _ error) {
	described, err := h.data.Describe(ctx, &sharddpb.DescribeRequest{Machine: name})
	if err != nil {
		return machine, err
	}
	if err := json.Unmarshal([]byte(described.GetJson()), &machine); err != nil {
		return machine, refusal.New(refusal.Conflict, "the description of machine %q cannot be read: %v", name, err)
	}
	return machine, nil
}

// newDocument returns a document with the routes that every cluster has.
func (h *handler) newDocument() *document {
	d := &document{OpenAPI: "3.1.0", Paths: map[string]map[string]endpoint{}, identifiers: map[string]bool{}}
	d.Info.Title, d.Info.Version = "shardd", "v1"
	d.Info.Description = "Any node answers for the whole cluster. Each operation of each space has a path of its own, with its types. " +
		"Every route reads the W3C headers traceparent and tracestate."
	d.Components.Schemas = map[string]*jsonschema.Schema{}
	if h.Certs != nil {
		d.Components.SecuritySchemes = map[string]securityScheme{certificateScheme: {Type: "mutualTLS"}}
	}
	d.define(failureSchema, schemaOfReply[failure]())
	d.Components.Schemas[failureSchema].Properties["error"] = oneWordOf(machineError, notApplied, partlyApplied, outcomeUnknown)
	endpoints := d.describeRoutes()
	for _, route := range h.routes() {
		e := endpoints[route.pattern]
		if !route.open {
			e.Security = d.needs(route.needs.String())
		}
		method, path, _ := strings.Cut(strings.TrimSuffix(route.pattern, "{$}"), " ")
		d.add(method, path, e)
	}
	return d
}

const (
	certificateScheme = "certificate"
	failureSchema     = "Failure"
)

// needs returns the security of an endpoint that takes a role, or nil without TLS.
func (d *document) needs(role string) []map[string][]string {
	if d.Components.SecuritySchemes == nil {
		return nil
	}
	return []map[string][]string{{certificateScheme: {role}}}
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

// add gives e what follows from its path, and the failures that every route shares.
func (d *document) add(method, path string, e endpoint) {
	var parameters []parameter
	for _, match := range wildcard.FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, parameter{Name: match[1], In: "path", Required: true, Schema: typed("string")})
	}
	parameters = append(parameters, e.Parameters...)
	if strings.HasPrefix(path, "/v1/") && !e.untimed {
		parameters = append(parameters, inQuery("timeout", typed("string"), "How long to wait: 10s by default, and at most 10m."))
	}
	all := responses{"default": {Description: "A failure. Its error says whether anything was changed.", Content: asJSON(reference(failureSchema))}}
	maps.Copy(all, e.Responses)
	e.Parameters, e.Responses = parameters, all
	if d.Paths[path] == nil {
		d.Paths[path] = map[string]endpoint{}
	}
	d.Paths[path][strings.ToLower(method)] = e
}
