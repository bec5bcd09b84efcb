package web_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	sharddpb "github.com/shardd/shardd/proto"
)

// contract checks requests and replies against a node's document.
type contract struct {
	*openapi3.T
	router routers.Router
}

func (r *rig) readContract(t *testing.T) contract {
	text := r.want(t, 0, "GET /v1/openapi.json", "", 200, `"openapi":"3.1.0"`).text
	document := must(openapi3.NewLoader().LoadFromData([]byte(text)))(t)
	must(document, document.Validate(r.ctx))(t)
	return contract{document, must(gorillamux.NewRouter(document))(t)}
}

// check returns the path of the document that a request falls under, and what is wrong with it and with a reply to it.
func (c contract) check(t *testing.T, request *http.Request, got reply) (path string, inRequest, inReply error) {
	route, parameters, err := c.router.FindRoute(request)
	if err != nil {
		t.Fatalf("%s: %v", request.URL, err)
	}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route}
	return route.Path, openapi3filter.ValidateRequest(t.Context(), input), openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: got.StatusCode, Header: got.Header, Body: io.NopCloser(strings.NewReader(got.text)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

func (r *rig) testOpenAPI(t *testing.T) {
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "my-notes.v2", Machine: "notes", KeepChangesMs: keptMs})
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "kv"})
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "locks", Machine: "lock"})
	c := r.readContract(t)
	const space = "/v1/spaces/my-notes.v2"
	var tried []string
	for _, call := range []struct {
		line, body string
		status     int
	}{
		{"POST " + space + "/call/write?key=a", `{"number":1,"text":"tea","words":9007199254740993}`, 200},
		{"POST " + space + "/call/write?key=%FF", `{"text":"rice"}`, 200},
		{"POST " + space + "/call/write?key=a", `{}`, 422},
		{"POST " + space + "/call/name?key=b", `"empty"`, 200},
		{"POST " + space + "/call/remind?key=a", `3600000000000`, 200},
		{"POST " + space + "/call/read?key=a&read=stale", ``, 0},
		{"POST " + space + "/call/read?key=a", ``, 200},
		{"POST " + space + "/scan/read", `{}`, 200},
		{"GET " + space + "/scan?limit=1", ``, 200},
		{"GET " + space + "/inspect?key=a", ``, 200},
		{"GET " + space + "/changes?from=oldest", ``, 200},
		{"GET /v1/spaces/kv/changes", ``, 409},
		{"GET " + space + "/export", ``, 200},
		{"POST " + space + "/import?op=name", `{"key":"c","arg":"imported"}`, 200},
		{"POST " + space + "/import?op=write", `{"key":"c","arg":{"text":"a"}}` + "\n" + `{"key":"c","arg":{}}`, 422},
		{"POST /v1/spaces/kv/call/put?key=k", `"hello"`, 200},
		{"POST /v1/spaces/kv/call/get?key=k", ``, 200},
		{"POST /v1/spaces/kv/call/get?key=none", ``, 422},
		{"POST /v1/spaces/kv/call/incr?key=n", `2`, 200},
		{"POST /v1/spaces/kv/scan/get", ``, 200},
		{"POST /v1/spaces/none/call/get?key=k", ``, 404},
		{"POST /v1/spaces/none/scan/get", ``, 404},
		{"POST /v1/transact", `[{"space":"kv","key":"n","op":"incr","arg":1}]`, 200},
		{"POST /v1/transact", `[{"space":"kv","key":"none","op":"get"}]`, 422},
		{"GET /healthz", ``, 200},
		{"GET /readyz", ``, 0},
		{"GET /metrics", ``, 200},
		{"GET /debug/pprof/", ``, 200},
		{"GET /debug/pprof/threadcreate?debug=1", ``, 200},
		{"GET /", ``, 200},
		{"GET /dashboard/main.js", ``, 200},
		{"GET /v1/openapi.json?local=true", ``, 200},
		{"GET /v1/status", ``, 200},
		{"GET /v1/nodes", ``, 200},
		{"GET /v1/shards", ``, 200},
		{"GET /v1/shards/1/replicas", ``, 200},
		{"GET /v1/ops", ``, 200},
		{"GET /v1/calls", ``, 200},
		{"GET /v1/barred", ``, 200},
		{"GET /v1/messages", ``, 200},
		{"GET /v1/machines/notes", ``, 200},
	} {
		// A status of zero may be either a success or a failure.
		got := do(t, r.request(t, 1, call.line, call.body))
		path, inRequest, inReply := c.check(t, r.request(t, 1, call.line, call.body), got)
		if inRequest != nil || inReply != nil || call.status != 0 && got.StatusCode != call.status {
			t.Errorf("%s gave %d %.300s\nthe request: %v\nthe reply: %v", call.line, got.StatusCode, got.text, inRequest, inReply)
		}
		tried = append(tried, path)
	}
	for path := range c.Paths.Map() {
		typed := strings.HasPrefix(path, "/v1/spaces/") && !strings.Contains(path, "{space}")
		if !typed && !slices.Contains(tried, path) {
			t.Errorf("no reply of %s was checked", path)
		}
	}

	feed := r.openChanges(t, 0, space+"/changes?from=oldest", "")
	for e := (event{}); e.name != "end"; {
		e = feed.next()
		schema := c.Components.Schemas[map[string]string{"": "Change", "cursor": "Cursor", "end": "Cursor", "error": "Failure"}[e.name]]
		if err := schema.Value.VisitJSON(decode[any](t, e.data), openapi3.EnableJSONSchema2020()); err != nil {
			t.Errorf("%+v: %v", e, err)
		}
	}

	// The types are real: they refuse what the node refuses, and what it would never say.
	for _, call := range []struct{ line, argument, result string }{
		{"POST " + space + "/call/write?key=a", `{"text":5}`, `"five"`},
		{"POST " + space + "/call/read?key=a", `{"extra":1}`, `{"title":"a"}`},
		{"POST " + space + "/scan/read", `[]`, `{"rows":[{"key":"a","result":{"title":1,"lines":[]}}]}`},
		{"POST /v1/transact", `[{"space":"kv","key":"n","op":"incr","args":1}]`, `{}`},
	} {
		forged := r.want(t, 1, call.line, call.argument, 400)
		forged.StatusCode, forged.text = 200, call.result
		if _, inRequest, inReply := c.check(t, r.request(t, 1, call.line, call.argument), forged); inRequest == nil || inReply == nil {
			t.Errorf("%s: the document says %v of %s, and %v of %s", call.line, inRequest, call.argument, inReply, call.result)
		}
	}
}
