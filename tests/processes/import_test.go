package processes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/testkit/child"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// An import has importedRounds lines for each of importedKeys accounts, and each line deposits 1.
const importedKeys, importedRounds = 5000, 5

func TestImportAndExportAcrossKills(t *testing.T) {
	r := startRig(t, faultd, 3, time.Second)
	shardctl, err := proctest.Shardctl.Build(r.ctx, t.TempDir())
	r.must(err)
	accounts := r.createSpace(&sharddpb.CreateSpaceRequest{Name: "accounts", Machine: "bank", Hash: 4})
	var lines []byte
	for i := range importedKeys * importedRounds {
		lines = fmt.Appendf(lines, "{\"key\":\"k%d\",\"arg\":1}\n", i%importedKeys)
	}

	t.Log("kill an import, and the cluster under it, before its input has ended")
	cmd := exec.Command(shardctl, "--endpoints", r.Endpoints(), "import", "accounts", "-", "--op", "deposit", "--id", "first")
	stdin, err := cmd.StdinPipe()
	r.must(err)
	importer, err := child.Start(cmd)
	r.must(err)
	defer importer.Kill()
	var feeder sync.WaitGroup
	feeder.Go(func() { _, _ = stdin.Write(lines[:len(lines)*4/5]) }) // The kill may cut it short.
	r.await("a key's second line", func() error {
		if balance, err := bank.Balance.Call(r.ctx, accounts, "k0", struct{}{}); err != nil || balance < 2 {
			return fmt.Errorf("its balance is %d (%v)", balance, err)
		}
		return nil
	})
	importer.Kill()
	r.KillAll()
	feeder.Wait()

	t.Log("run it again over HTTP, after idempotency keys would have lapsed")
	block, err := ports.Reserve(1)
	r.must(err)
	defer block.Release()
	r.Nodes[0].Args = []string{"--http", block.Address(0)}
	for _, n := range r.Nodes {
		n.ClockOffset = 400 * 24 * time.Hour
	}
	r.must(r.Restore(r.ctx))
	r.must(r.Settle(r.ctx))
	url := "http://" + block.Address(0) + "/v1/spaces/accounts/"
	var tally struct{ Loaded, Skipped int }
	r.must(json.Unmarshal(r.fetch(http.StatusOK, "POST", url+"import?op=deposit&id=first", lines), &tally))
	if tally.Loaded == 0 || tally.Skipped == 0 || tally.Loaded+tally.Skipped != importedKeys*importedRounds {
		t.Errorf("the repeat came to %+v", tally)
	}
	exported := r.fetch(http.StatusOK, "GET", url+"export", nil)
	if right := bytes.Count(exported, fmt.Appendf(nil, `{"balance":%d}`, importedRounds)); right != importedKeys {
		t.Errorf("%d of %d accounts have had each line once", right, importedKeys)
	}
	for _, c := range []struct {
		status                   int
		method, path, body, want string
	}{
		{http.StatusOK, "GET", "inspect?key=k7", "", `"fields":{"balance":5}`},
		{http.StatusOK, "GET", "../../machines/bank", "", `"name":"deposit","kind":"command"`},
		{http.StatusNotFound, "GET", "../nowhere/export", "", `"not_found"`},
		{http.StatusBadRequest, "POST", "import", "key,balance\n", `"not_applied","message":"line 1: it looks like CSV`},
		{http.StatusUnprocessableEntity, "POST", "import?op=deposit", `{"key":"k7","arg":0}` + "\n" + `{"key":"k7","arg":-6}`, `"partly_applied","message":"line 2: insufficient funds`},
	} {
		if got := r.fetch(c.status, c.method, url+c.path, []byte(c.body)); !bytes.Contains(got, []byte(c.want)) {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
	}

	t.Log("export while money moves, and kill a node during the last export")
	defer r.keepTransferring("accounts")()
	for round := range 3 {
		var out strings.Builder
		export := bulk.Export{Nodes: r.Client.Ask, Space: "accounts"}
		if round == 2 {
			export.Progress = func(uint64, int, int) { r.Nodes[0].Kill() }
		}
		_, err := export.To(r.ctx, &out)
		r.must(err)
		if total := r.totalOf(out.String()); total != importedKeys*importedRounds {
			t.Errorf("export %d holds %d in all", round, total)
		}
	}
}

func (r *rig) fetch(status int, method, url string, body []byte) []byte {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.ctx, method, url, bytes.NewReader(body))
	r.must(err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	r.must(err)
	if response.StatusCode != status {
		r.t.Fatalf("%s: got %s, %.300s", url, response.Status, reply)
	}
	return reply
}

// keepTransferring moves money to and fro within some pairs of accounts. It returns once each pair has had a transfer.
func (r *rig) keepTransferring(space string) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running, begun sync.WaitGroup
	for pair := range 16 {
		begun.Add(1)
		running.Go(func() {
			first := sync.OnceFunc(begun.Done)
			defer first()
			for from, to := fmt.Sprint("k", 2*pair), fmt.Sprint("k", 2*pair+1); ctx.Err() == nil; from, to = to, from {
				if err := bank.Transfer(ctx, r.Client, space, from, to, 1); err != nil && ctx.Err() == nil && !errors.Is(err, bank.ErrFunds) {
					r.t.Errorf("a transfer failed: %v", err)
					return
				}
				first()
			}
		})
	}
	begun.Wait()
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *rig) totalOf(exported string) (total int64) {
	for line := range strings.Lines(exported) {
		var account struct{ Fields struct{ Balance int64 } }
		r.must(json.Unmarshal([]byte(line), &account))
		total += account.Fields.Balance
	}
	return total
}
