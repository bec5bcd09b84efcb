package web_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

const keptMs = 3_600_000

type event struct{ name, id, data string }

// reader reads server-sent events, and keeps the last ID as a browser does.
type reader struct {
	t      *testing.T
	body   io.Closer
	lines  *bufio.Reader
	lastID string
}

func (r *rig) openChanges(t *testing.T, node int, path, lastID string) *reader {
	t.Helper()
	request := r.request(t, node, "GET "+path, "")
	if lastID != "" {
		request.Header.Set("Last-Event-ID", lastID)
	}
	response := must(http.DefaultClient.Do(request))(t)
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != 200 || response.Header.Get("Content-Type") != "text/event-stream" {
		t.Fatalf("%s: %s: %s", path, response.Status, must(io.ReadAll(response.Body))(t))
	}
	return &reader{t, response.Body, bufio.NewReader(response.Body), lastID}
}

func (r *reader) next() (e event) {
	r.t.Helper()
	for {
		switch name, value, _ := strings.Cut(strings.TrimSuffix(must(r.lines.ReadString('\n'))(r.t), "\n"), ": "); {
		case name == "event":
			e.name = value
		case name == "id":
			e.id, r.lastID = value, value
		case name == "data" && e.data == "":
			e.data = value
		case name == "" && e.data != "":
			return e
		case name != "" && name != ":":
			r.t.Fatalf("a line of the stream begins with %q", name)
		}
	}
}

// take returns each change as KEY=SET, sorted. It stops at the end, or at the first ID after that many unless count is zero.
func (r *reader) take(count int) (changes []string) {
	r.t.Helper()
	for {
		e := r.next()
		if e.name == "" {
			change := decode[view.Change](r.t, e.data)
			changes = append(changes, fmt.Sprintf("%s=%s", *change.Key, change.Set))
		} else if e.name == "error" {
			r.t.Fatal(e.data)
		}
		if e.name == "end" || count > 0 && len(changes) >= count && e.id != "" {
			return slices.Sorted(slices.Values(changes))
		}
	}
}

func wantChanges(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the changes are %q, want %q", got, want)
	}
}

func (r *rig) testChanges(t *testing.T) {
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "fed", Machine: "notes", KeepChangesMs: keptMs})
	const feed, forging = "/v1/spaces/fed/changes", "z\n\nid: forged\r"
	name := func(key, text string) string {
		r.want(t, 0, "POST /v1/spaces/fed/call/name?key="+url.QueryEscape(key), encode(t, text), 200)
		return fmt.Sprintf(`%s={"title":%s}`, key, encode(t, text))
	}
	a1, a2, ab, z := name("a", "1"), name("a", "2"), name("ab", "3"), name(forging, forging)
	wantChanges(t, r.openChanges(t, 0, feed, "").take(0))
	wantChanges(t, r.openChanges(t, 1, feed+"?from=oldest", "").take(0), a1, a2, ab, z)
	wantChanges(t, r.openChanges(t, 2, feed+"?from=oldest&key=a", "").take(0), a1, a2)
	wantChanges(t, r.openChanges(t, 0, feed+"?from=snapshot&prefix=a", "").take(0), a2, ab)

	// A follower leaves, and resumes at another node with the URL that it began with, after a split.
	following := r.openChanges(t, 1, feed+"?from=oldest&follow", "")
	wantChanges(t, following.take(4), a1, a2, ab, z)
	b := name("b", "4")
	wantChanges(t, following.take(1), b)
	following.body.Close()
	c := name("c", "5")
	r.split(t, "fed", "m")
	x := name("x", "6")
	wantChanges(t, r.openChanges(t, 2, feed+"?from=oldest&follow", following.lastID).take(2), c, x)
	wantChanges(t, r.openChanges(t, 0, feed+"?from="+url.QueryEscape(following.lastID), "").take(0), c, x)

	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "unfed", Machine: "notes"})
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "other", Machine: "notes", KeepChangesMs: keptMs})
	r.want(t, 0, "GET /v1/spaces/unfed/changes", "", 409, `"code":"changes_not_kept"`)
	r.want(t, 0, "GET /v1/spaces/other/changes?from="+url.QueryEscape(following.lastID), "", 410, `"code":"other_history"`)
	r.want(t, 0, "GET /v1/spaces/none/changes", "", 404, `"code":"not_found"`)
	for _, query := range []string{"from=yesterday", "from=", "from=%FF", "key=a&prefix=a", "follow=maybe"} {
		r.want(t, 0, "GET "+feed+"?"+query, "", 400, `"code":"invalid"`)
	}

	// A space that stops keeping changes deletes those that follow the cursor.
	for _, ms := range []uint64{0, keptMs} {
		must(r, r.Finish(r.ctx)(r.Client.Admin().SetSpace(r.ctx, &sharddpb.SetSpaceRequest{Name: "fed", KeepChangesMs: &ms})))(t)
	}
	r.want(t, 0, "GET "+feed+"?from="+url.QueryEscape(following.lastID), "", 410, `"code":"cursor_too_old"`)
}

func (r *rig) testPython(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("there is no python3")
	}
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "accounts", Machine: "bank", KeepChangesMs: keptMs})
	cursor := filepath.Join(t.TempDir(), "cursor")
	for node, want := range [][]string{
		{`change: "alice" {"balance": 100}`, `change: "alice" {"balance": 70}`, `change: "bob" {"balance": 30}`, "deposit: 100", "transfer: [70, 30]"},
		{`change: "alice" {"balance": 140}`, `change: "alice" {"balance": 170}`, `change: "bob" {"balance": 60}`, "deposit: 170", "transfer: [140, 60]"},
	} {
		// -S leaves out every package that is not the standard library's.
		script := exec.CommandContext(r.ctx, python, "-S", "../../../examples/python/bank.py", r.urls[node], cursor)
		script.Env = append(script.Environ(), "no_proxy=*")
		out, err := script.CombinedOutput()
		if got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(out)), "\n")); err != nil || !slices.Equal(got, want) {
			t.Fatalf("run %d: %v\n%s", node+1, err, out)
		}
	}
}

// testStoppedReader leaves n3 down.
func (r *rig) testStoppedReader(t *testing.T) {
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "flood", Machine: "notes", KeepChangesMs: keptMs})
	const feed, writes = "/v1/spaces/flood/changes?follow", 24
	stopped, idle := r.openChanges(t, 2, feed, ""), r.openChanges(t, 2, feed+"&key=quiet", "")
	stopped.next()
	// This is more than the sockets between the node and its reader hold.
	for i := range writes {
		r.want(t, 0, fmt.Sprint("POST /v1/spaces/flood/call/name?key=", i), encode(t, strings.Repeat("x", 512<<10)), 200)
	}
	must(r, r.Nodes[2].Terminate(r.ctx))(t)
	if rest, err := io.ReadAll(stopped.lines); err == nil || strings.Count(string(rest), `"key"`) == writes {
		t.Errorf("the node was never held up by its reader, which got %d bytes and %v", len(rest), err)
	}
	last := idle.next()
	for last.name == "cursor" {
		last = idle.next()
	}
	if last.name != "error" || !strings.Contains(last.data, `"code":"unavailable"`) {
		t.Errorf("a reader that kept up was told %+v", last)
	}
	if got := r.openChanges(t, 0, feed, stopped.lastID).take(writes); len(got) != writes {
		t.Errorf("the reader resumed with %d changes of %d", len(got), writes)
	}
}
