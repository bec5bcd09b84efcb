package web_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestOnRealProcesses(t *testing.T) {
	r := startRig(t, proctest.Options{Nodes: 3, ElectionTimeout: 500 * time.Millisecond})
	// The first needs counters that no other call has moved, and the last two stop a node.
	t.Run("calls are counted", r.testCallStats)
	t.Run("a scan pages", r.testScan)
	t.Run("a list of messages says that there are more", r.testMoreMessages)
	t.Run("a feed resumes", r.testChanges)
	t.Run("replies fit the OpenAPI document", r.testOpenAPI)
	t.Run("the example in Python", r.testPython)
	t.Run("a stopped reader holds up no shutdown", r.testStoppedReader)
	t.Run("a node that is down is named", r.testMissingNode)
}

func (r *rig) callStats(t *testing.T, node int) (byName map[string]view.CallStats, missing []string) {
	calls := decode[view.Calls](t, r.want(t, node, "GET /v1/calls", "", 200).text)
	byName = map[string]view.CallStats{}
	for _, op := range calls.Operations {
		byName[op.Machine+"."+op.Operation] = op
	}
	return byName, calls.MissingNodes
}

func (r *rig) testCallStats(t *testing.T) {
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "counted", Machine: "notes", Hash: 6})
	const call = "POST /v1/spaces/counted/call/"
	for i := range 12 {
		r.want(t, i%3, fmt.Sprint(call, "write?key=k", i), `{"text":"a"}`, 200)
	}
	r.want(t, 0, call+"write?key=k", `{}`, 422)
	r.want(t, 1, call+"read?key=k1", ``, 200)
	r.want(t, 2, call+"remind?key=k", `1000`, 200)
	r.want(t, 0, call+"made-up?key=k", ``, 404)
	r.want(t, 0, "POST /v1/transact", `[{"space":"counted","key":"t","op":"name","arg":"n"}]`, 200)

	// A handler runs again if its leader is deposed in a stall, so only the least counts are certain.
	least := map[string][2]uint64{"notes.write": {13, 1}, "notes.read": {1, 0}, "notes.name": {1, 0}, "notes.reminder": {1, 0}}
	var stats map[string]view.CallStats
	r.await(t, "the calls to be counted", func() error {
		stats, _ = r.callStats(t, 0)
		for name, want := range least {
			if got := stats[name]; got.Calls < want[0] || got.Errors < want[1] {
				return fmt.Errorf("%s has %+v", name, got)
			}
		}
		return nil
	})
	if got := stats["notes.write"]; got.Calls >= 2*13 || got.Errors >= got.Calls/2 || got.Kind != "command" {
		t.Errorf("13 calls on three replicas, of which one failed, are counted as %+v", got)
	}
	if got := stats["notes.erase"]; got != (view.CallStats{Machine: "notes", Operation: "erase", Kind: "command"}) {
		t.Errorf("an operation that nobody called has %+v", got)
	}
	r.await(t, "a recent call to have a rate and a latency", func() error {
		r.want(t, 0, call+"write?key=k", `{"text":"a"}`, 200)
		stats, _ = r.callStats(t, 1)
		if got := stats["notes.write"]; got.CallsPerSecond == 0 || got.MedianSeconds == 0 || got.P99Seconds < got.MedianSeconds {
			return fmt.Errorf("it has %+v", got)
		}
		return nil
	})
	metrics := r.want(t, 0, "GET /metrics", "", 200, `shardd_operation_calls_total{kind="command",machine="notes",operation="write",outcome="error"}`,
		`shardd_operation_duration_seconds_count{machine="notes",operation="write"}`)
	if strings.Contains(metrics.text, "made-up") || strings.Contains(metrics.text, "counted") {
		t.Error("a caller's text has become a label")
	}
}

func (r *rig) testMissingNode(t *testing.T) {
	r.Nodes[2].Kill()
	if stats, missing := r.callStats(t, 0); !slices.Contains(missing, "n3") || stats["notes.write"].Kind == "" {
		t.Errorf("%q are missing, and the rest have %v", missing, stats)
	}
}

type page struct {
	Rows []struct {
		Key       string
		KeyBase64 []byte `json:"key_base64"`
		Result    note
		Error     struct{ Error, Name string }
	}
	Cursor string
}

// scanAll follows the cursors from node to node, and calls between after each page.
func (r *rig) scanAll(t *testing.T, line string, limit int, between func()) (keys []string) {
	for node, cursor := 0, ""; ; node = (node + 1) % len(r.Nodes) {
		p := decode[page](t, r.want(t, node, fmt.Sprint(line, "&limit=", limit, "&cursor=", cursor), "", 200).text)
		if len(p.Rows) > limit {
			t.Fatalf("a page has %d rows, over its limit of %d", len(p.Rows), limit)
		}
		for _, row := range p.Rows {
			keys = append(keys, row.Key+string(row.KeyBase64))
		}
		if p.Cursor == "" {
			return keys
		}
		cursor = p.Cursor
		between()
	}
}

func (r *rig) testScan(t *testing.T) {
	all := []string{"", "a", "b&c=d +", "\xff\x00"}
	for i := range 20 {
		all = append(all, fmt.Sprintf("user/%02d", i))
	}
	slices.Sort(all)
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "ranged", Machine: "notes", SplitAt: [][]byte{[]byte("user/05")}})
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "hashed", Machine: "notes", Hash: 3})
	for _, space := range []string{"ranged", "hashed"} {
		for _, key := range all {
			op, argument := "write", `{"text":"hello"}`
			if key == "a" {
				op, argument = "name", `"it has no lines"`
			}
			r.want(t, 0, "POST /v1/spaces/"+space+"/call/"+op+"?key="+url.QueryEscape(key), argument, 200)
		}
		scan := "GET /v1/spaces/" + space + "/scan?"
		order := r.scanAll(t, scan, 100, func() {})
		if !slices.Equal(slices.Sorted(slices.Values(order)), all) || slices.IsSorted(order) != (space == "ranged") {
			t.Fatalf("space %s lists %q", space, order)
		}
		users := slices.DeleteFunc(slices.Clone(order), func(key string) bool { return !strings.HasPrefix(key, "user/") })
		for line, want := range map[string][]string{
			scan: order, scan + "prefix=user/": users, scan + "prefix=none": nil,
			scan + "after=" + url.QueryEscape(order[9]): order[10:], scan + "after=": order[slices.Index(order, "")+1:],
			"POST /v1/spaces/" + space + "/scan/read?read=log": order,
		} {
			if got := r.scanAll(t, line, 5, func() {}); !slices.Equal(got, want) {
				t.Errorf("%s gives %q, want %q", line, got, want)
			}
		}
	}

	split := false
	got := r.scanAll(t, "GET /v1/spaces/ranged/scan?", 10, func() {
		if !split {
			split = true
			r.split(t, "ranged", "user/10")
		}
	})
	if !split || !slices.Equal(got, all) {
		t.Errorf("through a split the scan gives %q", got)
	}

	first := decode[page](t, r.want(t, 0, "POST /v1/spaces/ranged/scan/read?limit=3", "", 200).text)
	if rows := first.Rows; rows[1].Error.Error != "machine" || rows[1].Error.Name != "the note is empty" || !slices.Equal(rows[2].Result.Lines, []string{"hello"}) {
		t.Errorf("the rows are %+v", rows)
	}
	for line, words := range map[string]string{
		"GET /v1/spaces/ranged/scan?cursor=" + first.Cursor[:len(first.Cursor)-2]: "not a cursor of this scan",
		"GET /v1/spaces/ranged/scan?cursor=%FF":                                   "not a cursor of this scan",
		"GET /v1/spaces/ranged/scan?prefix=u&cursor=" + first.Cursor:              "the same prefix",
		"GET /v1/spaces/hashed/scan?cursor=" + first.Cursor:                       "from another space",
		"GET /v1/spaces/ranged/scan?limit=0":                                      "from 1 up",
		"GET /v1/spaces/ranged/scan?limit=10001":                                  "the limit for a page is 10000",
		"GET /v1/spaces/ranged/scan?prefix=" + strings.Repeat("p", 5000):          "over the limit",
		"POST /v1/spaces/ranged/scan/write":                                       "is a command",
	} {
		r.want(t, 1, line, "", 400, words)
	}
	r.want(t, 1, "POST /v1/spaces/ranged/scan/read", `{"extra":1}`, 400, "extra")
	r.want(t, 1, "POST /v1/spaces/ranged/scan/(messages)", "", 404, "unknown_operation")
	r.want(t, 1, "GET /v1/spaces/none/scan", "", 404, "not_found")

	// A page ends by its size too.
	for i := range 4 {
		r.want(t, 0, fmt.Sprint("POST /v1/spaces/ranged/call/write?key=large/", i), encode(t, line{Text: strings.Repeat("x", 600<<10)}), 200)
	}
	pages := 1
	if got := r.scanAll(t, "POST /v1/spaces/ranged/scan/read?prefix=large/", 100, func() { pages++ }); len(got) != 4 || pages < 2 {
		t.Errorf("%d pages have %q", pages, got)
	}
}

func (r *rig) testMoreMessages(t *testing.T) {
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "mail", Machine: "notes"})
	for _, step := range []struct {
		send, listed int
		more         string
	}{{0, 0, "false"}, {1000, 1000, "false"}, {1, 1000, "true"}} {
		for sent := 0; sent < step.send; sent += 250 {
			r.want(t, 0, fmt.Sprint("POST /v1/spaces/mail/call/send?key=from", sent), encode(t, letter{To: fmt.Sprint("to", sent), Refused: min(step.send, 250)}), 200)
		}
		r.await(t, "the messages to be listed", func() error {
			got := r.want(t, 1, "GET /v1/messages?space=mail", "", 200)
			if listed, more := len(decode[[]view.Message](t, got.text)), got.Header.Get("Shardd-More"); listed != step.listed || more != step.more {
				return fmt.Errorf("%d are listed, and more is %q", listed, more)
			}
			return nil
		})
	}
}
