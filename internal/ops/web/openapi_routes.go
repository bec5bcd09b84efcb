package web

import (
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/shardd/shardd/internal/describe"
	"github.com/shardd/shardd/internal/ops/view"
)

// describeRoutes returns an endpoint for the pattern of each route, and defines the schemas of their replies.
func (d *document) describeRoutes() map[string]endpoint {
	local := inQuery("local", typed("boolean"), "Answer from this node's own knowledge, which needs no controller.")
	space := inQuery("space", typed("string"), "Only this space.")
	get := func(id, summary string, reply *jsonschema.Schema, parameters ...parameter) endpoint {
		return endpoint{ID: id, Summary: summary, Parameters: parameters, Responses: succeeds("The answer.", asJSON(reply))}
	}
	plain := func(id, summary, mediaType string, parameters ...parameter) endpoint {
		return endpoint{ID: id, Summary: summary, Parameters: parameters, Responses: succeeds("The answer.", content{mediaType: {}})}
	}
	page := d.define("Page", pageOf(anyJSON()))
	return map[string]endpoint{
		"GET /healthz":          plain("alive", "Succeed while the process runs.", "text/plain"),
		"GET /readyz":           plain("ready", "Succeed if the node is ready for requests.", "text/plain"),
		"GET /metrics":          plain("metrics", "Read the node's Prometheus metrics.", "text/plain"),
		"GET /debug/pprof/{$}":  plain("listProfiles", "List Go's profiles.", "text/plain"),
		"GET /{$}":              plain("dashboard", "Read the dashboard's page.", "text/html"),
		"GET /dashboard/{file}": plain("dashboardFile", "Read one of the dashboard's files.", "*/*"),
		"GET /debug/pprof/{name}": plain("profile", "Read one of Go's profiles.", "*/*",
			inQuery("seconds", typed("integer"), "For how long profile and trace record."),
			inQuery("debug", typed("integer"), "1 or 2 for text."), inQuery("gc", typed("boolean"), "Collect garbage first.")),

		"GET /v1/openapi.json": get("openAPI", "Read this document.", typed("object"), local),
		"GET /v1/status":       get("status", "Say how healthy the cluster is.", d.define("Status", schemaOfReply[view.Status]()), local),
		"GET /v1/nodes":        get("listNodes", "List the nodes.", arrayOf(d.define("Node", schemaOfReply[view.Node]())), local),
		"GET /v1/shards": get("listShards", "List the shards.", arrayOf(d.define("Shard", schemaOfReply[view.Shard]())),
			space, inQuery("key", typed("string"), "Only the shard of that space which holds this key."), local),
		"GET /v1/shards/{shard}/replicas": get("listReplicas", "List a shard's replicas.", arrayOf(d.define("Replica", schemaOfReply[view.Replica]())), local),
		"GET /v1/ops":                     get("listOps", "List the controller's operations.", arrayOf(d.define("Op", schemaOfReply[view.Operation]())), local),
		"GET /v1/calls":                   get("callStats", "Give each operation's rate, errors and latency.", d.define("Calls", schemaOfReply[view.Calls]()), local),
		"GET /v1/barred":                  get("listBars", "List the calls that crashed or hung a node.", arrayOf(d.define("Bar", schemaOfReply[view.Bar]())), local),
		"GET /v1/messages":                d.describeMessages(space),
		"GET /v1/machines/{machine}":      get("describe", "Describe a machine.", d.define("Machine", schemaOfReply[describe.Machine]())),

		"POST /v1/spaces/{space}/call/{op}": {
			ID: "call", Summary: "Run a command or a query on a key.", Parameters: []parameter{keyParameter(), readParameter(), idempotencyParameter()},
			RequestBody: &requestBody{Content: asJSON(anyJSON())}, Responses: succeeds("The result.", asJSON(anyJSON())),
		},
		"POST /v1/transact": {
			ID: "transact", Summary: "Run calls in order, which commit together or not at all.", Parameters: []parameter{idempotencyParameter()},
			RequestBody: &requestBody{Required: true, Content: asJSON(arrayOf(d.define("Call", schemaOfCall())))},
			Responses:   succeeds("The result of each call.", asJSON(arrayOf(anyJSON()))),
		},
		"GET /v1/spaces/{space}/changes": d.describeChanges(),
		"GET /v1/spaces/{space}/inspect": get("inspect", "Show what is stored at a key.", d.define("Inspection", schemaOfReply[view.Inspection]()),
			keyParameter(), inQuery("after", typed("string"), "The previous reply's next."), inQuery("limit", typed("integer"), "The most values and rows.")),
		"GET /v1/spaces/{space}/export": {
			ID: "export", Summary: "Read a space's keys as of one moment.", Parameters: []parameter{prefixParameter()}, untimed: true,
			Responses: succeeds("A line of {key, fields} for each key. The connection breaks if the export fails.", content{jsonLines: {}}),
		},
		"POST /v1/spaces/{space}/import": d.describeImport(),
		"GET /v1/spaces/{space}/scan":    get("listKeys", "List a page of a space's keys.", page, scanParameters()...),
		"POST /v1/spaces/{space}/scan/{op}": {
			ID: "scan", Summary: "Run a query on a page of keys.", Parameters: scanParameters(),
			RequestBody: &requestBody{Content: asJSON(anyJSON())}, Responses: succeeds("A page.", asJSON(page)),
		},
	}
}

func (d *document) describeMessages(space parameter) endpoint {
	more := parameter{Required: true, Schema: typed("boolean"), Description: "Whether there are more than these."}
	return endpoint{
		ID: "listMessages", Summary: "List the messages between keys that are overdue or have failed.", Parameters: []parameter{space},
		Responses: responses{"200": {
			Description: "At most 1,000.", Headers: map[string]parameter{moreHeader: more},
			Content: asJSON(arrayOf(d.define("Message", schemaOfReply[view.Message]()))),
		}},
	}
}

// describeChanges can only name the events' schemas, since OpenAPI 3.1 has no way to type the items of a stream.
func (d *document) describeChanges() endpoint {
	d.define("Change", schemaOfReply[view.Change]())
	d.define("Cursor", schemaOfReply[view.Cursor]())
	return endpoint{
		ID: "changes", Summary: "Read a space's changes.",
		Parameters: []parameter{
			prefixParameter(), inQuery("key", typed("string"), "Only this key."),
			inQuery("from", typed("string"), "now, which is the default, oldest, snapshot or a cursor."),
			inQuery("follow", typed("boolean"), "Go on with new changes, and do not end at the present."),
			inHeader("Last-Event-ID", "A cursor, which overrides from."),
		},
		Responses: succeeds("Server-sent events. The data of one with no name is a Change, of cursor and end a Cursor, and of error a Failure. "+
			"An event's ID is a cursor that covers it and all before it.", content{"text/event-stream": {}}),
	}
}

const jsonLines = "application/jsonl"

func (d *document) describeImport() endpoint {
	return endpoint{
		ID: "import", Summary: "Load what an export wrote, or run a command for each line of {key, arg}.", untimed: true,
		Parameters: []parameter{
			inQuery("op", typed("string"), "The command to run."),
			inQuery("id", typed("string"), "Names the import, so that a repeat skips what is done. By default it is the body's hash."),
			inQuery("overwrite", typed("boolean"), "Replace the keys that exist."),
			inQuery("dry_run", typed("boolean"), "Read the lines, and load none."),
		},
		RequestBody: &requestBody{Required: true, Content: content{jsonLines: {}}},
		Responses:   succeeds("What became of the lines.", asJSON(d.define("Import", schemaOfReply[view.Import]()))),
	}
}

// schemaOfCall describes what package calllist reads.
func schemaOfCall() *jsonschema.Schema {
	return &jsonschema.Schema{
		Type: "object", Description: "It has either a key or, if that is not UTF-8, a key_base64.", Required: []string{"space", "op"},
		Properties: map[string]*jsonschema.Schema{
			"space": typed("string"), "key": typed("string"), "key_base64": {Type: "string", ContentEncoding: "base64"},
			"op": typed("string"), "arg": anyJSON(), "idempotency_key": typed("string"),
		},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
}

func keyParameter() parameter { return inQuery("key", typed("string"), "Any bytes.").required() }

func prefixParameter() parameter {
	return inQuery("prefix", typed("string"), "Only the keys that begin with this.")
}

func readParameter() parameter {
	return inQuery("read", oneWordOf("linearizable", "lease", "log", "stale"), "How fresh a query's answer must be.")
}

func idempotencyParameter() parameter {
	return inHeader("Idempotency-Key", "A repeat with the same text within 24 hours gets the first one's result, and changes nothing.")
}

func scanParameters() []parameter {
	return []parameter{
		prefixParameter(),
		inQuery("after", typed("string"), "Start after this key, in the space's own order."),
		inQuery("cursor", typed("string"), "The previous page's cursor. Only the last page has none."),
		inQuery("limit", typed("integer"), "The most rows in the page: 100 by default, and at most 10,000."),
		readParameter(),
	}
}
