package node

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestAListOfCallsOverGRPC(t *testing.T) {
	c := plan(t, 2, bank.Machine).run().withBanks()
	list := func(key string, east, west int) *sharddpb.TransactRequest {
		return &sharddpb.TransactRequest{IdempotencyKey: key, Calls: []*sharddpb.CallRequest{
			jsonCall("east", "alice", "deposit", fmt.Sprint(east)), jsonCall("west", "alice", "deposit", fmt.Sprint(west)),
		}}
	}
	// Copies of one list that race through different nodes take effect once.
	var copies sync.WaitGroup
	for i := range 6 {
		data := sharddpb.NewDataClient(c.raw(i % 2))
		copies.Go(func() {
			got, err := data.Transact(c.ctx, list("once", 1, 2))
			if results := got.GetResults(); len(results) != 2 || results[0].GetJson() != "1" || results[1].GetJson() != "2" {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
	copies.Wait()
	c.wantBalances("alice", 1, 2)

	data := sharddpb.NewDataClient(c.raw(1))
	wantRefused := func() {
		t.Helper()
		got := must(data.Transact(c.ctx, list("refused", 10, -10)))(t)
		if got.GetIndex() != 1 || got.GetError().GetName() != "insufficient funds" || len(got.GetResults()) > 0 {
			t.Errorf("got %v, want the second call's error", got)
		}
	}
	wantRefused()
	must(data.Transact(c.ctx, list("", 0, 100)))(t)
	wantRefused() // The key keeps the error, though the money is there now.

	_, err := data.Transact(c.ctx, list("once", 1, 3))
	wantError(t, err, "InvalidArgument", "already used")
	for words, second := range map[string]*sharddpb.CallRequest{
		"nowhere":         jsonCall("nowhere", "alice", "deposit", "1"),
		"embezzle":        jsonCall("west", "alice", "embezzle", "1"),
		"argument":        jsonCall("west", "alice", "deposit", `"one"`),
		"limit":           jsonCall("west", strings.Repeat("k", 5000), "deposit", "1"),
		"cannot be local": {Space: "west", Operation: "balance", Local: true},
		"space":           {},
	} {
		request := list("", 1, 1)
		request.Calls[1] = second
		_, err := data.Transact(c.ctx, request)
		wantError(t, err, "call 1", words)
	}
	c.wantBalances("alice", 1, 102)
}

const transferJSON = `[{"space":"east","key":"alice","op":"deposit","arg":%d}, {"space":"west","key":"alice","op":"deposit","arg":%d}]`

func TestAListOfCallsOverHTTP(t *testing.T) {
	c := plan(t, 1, bank.Machine)
	writer := c.secureHTTP().https(t, certs.Write)
	c.run().withBanks()
	post := func(body string, idempotencyKey ...string) string {
		return c.send(writer, 0, "POST /v1/transact?timeout=50s", body, idempotencyKey...)
	}
	for range 2 {
		c.wantReply(post(fmt.Sprintf(transferJSON, 5, 7), "once"), "200", " [5,7]\n")
	}
	c.wantReply(post(fmt.Sprintf(transferJSON, 5, 8), "once"), "400", "already used")
	c.wantReply(post(fmt.Sprintf(transferJSON, 1, -8)), "422", `"index":1`)
	c.wantReply(post(fmt.Sprintf(transferJSON, -6, 1)), "422", `"index":0`)
	c.wantReply(post(`[{"space":"east","key":"alice","op":"balance"}]`), "200", " [5]\n")
	c.wantReply(post(`[]`), "200", " []\n")
	c.wantReply(post(``), "400", "a JSON array of calls")
	c.wantReply(post(`[{"space":"east","key":"alice","op":"deposit","arg":1.5}]`), "400", "call 0")
	c.wantReply(post(`[{"space":"nowhere","key":"alice","op":"deposit","arg":1}]`), "404", `"error":"not_applied"`)
	c.wantReply(post(`[{"space":"east","key":"alice","op":"embezzle"}]`), "404", `"code":"unknown_operation"`)
	c.wantBalances("alice", 5, 7)
}

func TestReadRoleWritesNothingThroughATransaction(t *testing.T) {
	c := plan(t, 1, bank.Machine)
	ca := c.secureHTTP()
	c.run().withBanks()
	transact := func(role certs.Role) error {
		user := must(client.Dial(c.ctx, client.Config{Endpoints: c.configs[0].Join, Certs: ca.issue(t, role)}))(t)
		defer user.Close()
		return user.Transact(c.ctx, func(tx machine.Txn) error { return depositInBoth(c.ctx, tx, "alice", 1, 1) })
	}
	err := transact(certs.Read)
	wantError(t, err, "needs the role write")
	wantIs(t, err, client.ErrNotApplied)
	_, err = sharddpb.NewDataClient(c.rawTLS(0, ca.issue(t, certs.Read))).Transact(c.ctx,
		&sharddpb.TransactRequest{Calls: []*sharddpb.CallRequest{jsonCall("east", "alice", "deposit", "1")}})
	wantError(t, err, "PermissionDenied", "needs the role write")
	c.wantReply(c.send(ca.https(t, certs.Read), 0, "POST /v1/transact", fmt.Sprintf(transferJSON, 1, 1)), "403", "needs the role write")
	c.wantBalances("alice", 0, 0)

	wantIs(t, transact(certs.Write), nil)
	c.wantBalances("alice", 1, 1)
}
