package processes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/internal/testkit/proctest/ledger"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestRollingUpgradeFailsNoCall(t *testing.T) {
	if testing.Short() {
		t.Skip("restarts real processes")
	}
	const name = "ledgers"
	t.Setenv(ledger.Variable, "1")
	r := startRig(t, faultd, 3, time.Second)
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))
	space := r.createSpace(&sharddpb.CreateSpaceRequest{Name: name, Machine: "ledger", Hash: 3})
	v1, v2 := ledger.New(1), ledger.New(2)
	d := r.startDepositors(space, func(ctx context.Context, space *client.Space, account string, amount int64) (int64, error) {
		return v1.Deposit.Call(ctx, space, account, amount)
	}, 10*shortRest)
	upgrade := &sharddpb.UpgradeRequest{Machine: "ledger", Version: 2}
	restart := func(n *proctest.Node, version string) {
		t.Logf("restart %s with version %s", n.Name, version)
		t.Setenv(ledger.Variable, version)
		r.must(n.Terminate(r.ctx))
		r.must(n.Start(r.ctx))
		d.awaitProgress()
	}

	for _, n := range r.Nodes {
		if _, err := r.admin.Upgrade(r.ctx, upgrade); err == nil || !strings.Contains(err.Error(), n.Name+" has version 1") {
			t.Fatalf("an upgrade before the restart of %s: %v", n.Name, err)
		}
		restart(n, "2")
		r.must(r.Settle(r.ctx))
		if _, err := v2.Deposits.Call(r.ctx, space, accountName(0), struct{}{}); !errors.Is(err, client.ErrNotApplied) || !strings.Contains(err.Error(), "shardctl upgrade ledger") {
			t.Fatalf("the new query before the upgrade: %v", err)
		}
	}
	early := d.accounts[0].acknowledged()
	r.finish(r.admin.Upgrade(r.ctx, upgrade))
	d.awaitProgress()

	restart(r.Nodes[0], "1")
	r.await("the status to name the old build", func() error {
		status, err := r.admin.Status(r.ctx)
		if err == nil && !slices.ContainsFunc(status.GetProblems(), func(p string) bool { return strings.Contains(p, "parked on n1: this node's build has version 1") }) {
			return fmt.Errorf("it is %v", status)
		}
		return err
	})
	restart(r.Nodes[0], "2")
	r.must(r.Settle(r.ctx))

	d.audit(name)
	counted, err := v2.Deposits.Call(r.ctx, space, accountName(0), struct{}{})
	r.must(err)
	// The audit made one more deposit, of nothing.
	if late := d.accounts[0].acknowledged() - early + 1; counted < 2 || counted > late {
		t.Errorf("version 2 counted %d deposits, and %d were made since the upgrade was asked for", counted, late)
	}
	_, err = r.NewInspector().Inspect(r.ctx)
	r.must(err)
}
