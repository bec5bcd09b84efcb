package processes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/internal/testkit/proctest/wallet"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const wallets = "wallets"

// startWallets starts a cluster of the plain build, with one shard of wallets.
func startWallets(t *testing.T, nodes int) (*rig, *client.Space) {
	if testing.Short() {
		t.Skip("restarts real processes")
	}
	t.Setenv(wallet.Variable, "plain")
	r := startRig(t, faultd, nodes, time.Second)
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))
	return r, r.createSpace(&sharddpb.CreateSpaceRequest{Name: wallets, Machine: wallet.Name})
}

// giveBuild kills nodes, and then starts them with a build of the wallet machine.
func (r *rig) giveBuild(build string, nodes ...*proctest.Node) {
	r.t.Helper()
	r.t.Setenv(wallet.Variable, build)
	for _, n := range nodes {
		n.Kill()
	}
	for _, n := range nodes {
		r.must(n.Start(r.ctx))
	}
}

func (r *rig) leadWallets(n *proctest.Node) {
	r.t.Helper()
	r.await(n.Name+" to lead", func() error {
		if shard := r.shard(wallets, "k"); shard.GetLeader() != n.Name {
			return r.Finish(r.ctx)(r.admin.Transfer(r.ctx, &sharddpb.TransferRequest{Shard: shard.GetId(), To: n.Name}))
		}
		return nil
	})
}

func TestBuildsWithAnAddedMemberMix(t *testing.T) {
	r, space := startWallets(t, 3)
	plain, noted := wallet.New[wallet.Plain](), wallet.New[wallet.Noted]()
	newer, older := r.Nodes[0], r.Nodes[1]
	web, err := ports.Reserve(1)
	r.must(err)
	defer web.Release()
	older.Args = []string{"--http", web.Address(0)}
	r.giveBuild("plain", older)
	r.giveBuild("noted", newer)
	r.must(r.Settle(r.ctx))

	r.leadWallets(newer)
	_, err = noted.Put.Call(r.ctx, space, "k", wallet.Noted{Balance: 100, Note: "rent"})
	r.must(err)
	r.leadWallets(older)
	_, err = plain.Put.Call(r.ctx, space, "k", wallet.Plain{Balance: 70})
	r.must(err)

	const argument = `{"Balance":1,"Note":"lost"}`
	_, errTyped := noted.Put.Call(r.ctx, space, "k", wallet.Noted{Balance: 1, Note: "lost"})
	_, errJSON := space.CallJSON(r.ctx, "k", "put", []byte(argument))
	for _, err := range []error{errTyped, errJSON} {
		if !errors.Is(err, client.ErrNotApplied) || !strings.Contains(err.Error(), `"Note"`) {
			t.Errorf("the client was told %v", err)
		}
	}
	// The older node refuses these itself, and the newer one passes them on to the leader.
	for _, n := range []*proctest.Node{older, newer} {
		for _, call := range []*sharddpb.CallRequest{
			{Argument: &sharddpb.CallRequest_Json{Json: argument}},
			{Argument: &sharddpb.CallRequest_Encoded{Encoded: []byte(argument)}},
		} {
			call.Space, call.Key, call.Operation = wallets, []byte("k"), "put"
			if why := r.refusalOf(n, call); why.GetCode() != refusal.Invalid || !strings.Contains(why.GetMessage(), `"Note"`) {
				t.Errorf("%s answered a unary call with %v", n.Name, why)
			}
		}
	}
	status, body := r.post("http://"+web.Address(0)+"/v1/spaces/wallets/call/put?key=k", argument)
	if status != http.StatusBadRequest || !strings.Contains(body, "not_applied") || !strings.Contains(body, "Note") {
		t.Errorf("HTTP answered %d %s", status, body)
	}

	r.leadWallets(newer)
	// Any replica may answer a linearizable read, and only the leader one through the log.
	got, err := noted.Get.Call(r.ctx, space, "k", struct{}{}, machine.Read(machine.Log))
	if want := (wallet.Noted{Balance: 70, Note: "rent"}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	r.must(r.Settle(r.ctx))
	_, err = r.NewInspector().Inspect(r.ctx)
	r.must(err)
}

func (r *rig) refusalOf(n *proctest.Node, call *sharddpb.CallRequest) *refusal.Error {
	r.t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+n.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	r.must(err)
	defer conn.Close()
	response, err := sharddpb.NewDataClient(conn).Call(r.ctx, call)
	why := refusal.From(err)
	if why == nil {
		r.t.Fatalf("%s answered %v, %v", n.Name, response, err)
	}
	return why
}

func (r *rig) post(url, body string) (status int, reply string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, url, strings.NewReader(body))
	r.must(err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	r.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.must(err)
	return response.StatusCode, string(text)
}

func TestBuildThatRenamesAMemberIsRefused(t *testing.T) {
	const why = "refused for machine wallet: it lacks the stored purse.Balance and adds purse.Amount"
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			r, space := startWallets(t, nodes)
			accounts := r.createSpace(&sharddpb.CreateSpaceRequest{Name: "accounts", Machine: bank.Machine.Name()})
			plain, renamed := wallet.New[wallet.Plain](), wallet.New[wallet.Renamed]()
			_, err := plain.Put.Call(r.ctx, space, "k", wallet.Plain{Balance: 100})
			r.must(err)

			r.giveBuild("renamed", r.Nodes...)
			r.await("the status to name the member", func() error {
				status, err := r.admin.Status(r.ctx)
				if err == nil && !slices.ContainsFunc(status.GetProblems(), func(p string) bool { return strings.Contains(p, why) }) {
					return fmt.Errorf("it is %v", status)
				}
				return err
			})
			_, err = bank.Deposit.Call(r.ctx, accounts, "alice", 1)
			r.must(err)
			for _, read := range []machine.Consistency{machine.Linearizable, machine.Stale} {
				ctx, cancel := context.WithTimeout(r.ctx, 500*time.Millisecond)
				found, err := renamed.Has.Call(ctx, space, "k", struct{}{}, machine.Read(read))
				cancel()
				// A replica that was killed before it knew the write to be committed has nothing to misread yet.
				beforeTheWrite := read == machine.Stale && err == nil && !found
				if !errors.Is(err, client.ErrNotApplied) && !beforeTheWrite {
					t.Errorf("a %v read gave %v, %v", read, found, err)
				}
			}
			r.await("a node's log to name the member", func() error {
				if !slices.ContainsFunc(r.Nodes, func(n *proctest.Node) bool { return strings.Contains(n.LogTail(), why) }) {
					return errors.New("none does")
				}
				return nil
			})

			r.giveBuild("plain", r.Nodes...)
			if got, err := plain.Get.Call(r.ctx, space, "k", struct{}{}); err != nil || got.Balance != 100 {
				t.Errorf("the right build gave %+v, %v", got, err)
			}
			r.must(r.Settle(r.ctx))
		})
	}
}
