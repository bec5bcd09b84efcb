package node

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestInterruptedRecoveryOutlastsARestartAndIsFinished(t *testing.T) {
	c := plan(t, 3).timeout(briskTimeout).run()
	before := must(c.store(0).Put(c.ctx, "k", []byte("v")))(t)
	c.awaitFull()
	lost := c.nodes[2].self.Node.GetId()
	c.stop(2)

	// The coordinator got no further than to halt one survivor, which then restarted.
	if err := c.nodes[1].survivor.Halt(&pb.HaltOrder{Banned: []uint64{lost}}); err != nil {
		t.Fatal(err)
	}
	c.eventually("n2 has halted", func() bool { return !c.nodes[1].survivor.Standing().Halted.IsZero() })
	c.kill(1)
	c.start(1)
	_, err := sharddpb.NewAdminClient(c.raw(1)).Init(c.ctx, &sharddpb.InitRequest{})
	wantError(t, err, "halted for a recovery")
	if _, err := c.admin().Recover(c.ctx, &sharddpb.RecoverRequest{Lost: []string{"n2", "n3"}}); !errors.Is(err, client.ErrNotApplied) {
		t.Errorf("giving up a halted node returned %v", err)
	}

	report := must(c.admin().Recover(c.ctx, &sharddpb.RecoverRequest{Lost: []string{"n3"}}))(t)
	if shard := report.GetShards()[0]; shard.GetFate() != sharddpb.RecoveredShard_FATE_WHOLE || shard.GetId() != shard.GetFormerId() {
		t.Errorf("a shard that kept its majority was reported as %v", shard)
	}
	for i := range 2 {
		if after := must(c.store(i).Put(c.ctx, "k", []byte("v")))(t); after <= before {
			t.Errorf("revision %d follows %d", after, before)
		}
	}

	// With no --join list, it learns from the first peer that it calls.
	c.configs[2].Join = nil
	n, err := Start(c.ctx, c.configs[2])
	if err == nil {
		select {
		case <-n.Done():
		case <-c.ctx.Done():
		}
		err = n.Close()
	}
	wantError(t, err, "can never rejoin")
}

func TestRecoveryUnderTLSWhileHTTPCallsWait(t *testing.T) {
	c := plan(t, 3).timeout(briskTimeout)
	ca := c.secureHTTP()
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"})
	const call, query = "POST /v1/spaces/kv/call/", "?key=n&timeout=10m"
	writer := ca.https(t, certs.Write)
	c.wantReply(c.send(writer, 0, call+"incr"+query, "5", "once"), "200", " 5\n")
	seen := must(c.store(0).Get(c.ctx, "n"))(t).Revision
	c.awaitFull()
	watched := make(chan string, 1)
	go func() { watched <- c.send(writer, 0, call+"watch"+query, fmt.Sprint(seen)) }()
	c.eventually("the watch waits", func() bool { return c.total(`shardd_budget_used_bytes{budget="watches"}`) > 0 })
	c.kill(1)
	c.kill(2)

	// The watch would outlast the test, and must not hold up the halt.
	if err := c.nodes[0].survivor.Halt(&pb.HaltOrder{}); err != nil {
		t.Fatal(err)
	}
	c.wantReply(<-watched, "503", `"error":"not_applied"`)
	c.wantReply(c.send(writer, 0, "GET /healthz", ""), "200", "ok")
	c.wantReply(c.send(writer, 0, "GET /readyz", ""), "503", "halted for a recovery")
	c.wantReply(c.send(writer, 0, call+"incr"+query, "1"), "503", `"error":"not_applied"`)
	if s := c.scrape(0); s["shardd_halted"] != 1 || s["shardd_member"] != 1 || s["shardd_ready"] != 0 {
		t.Errorf("a halted node exports %v", s)
	}

	admin := must(client.Dial(c.ctx, client.Config{Endpoints: c.configs[0].Join, Certs: ca.issue(t, certs.Admin)}))(t)
	defer admin.Close()
	must(admin.Admin().Recover(c.ctx, &sharddpb.RecoverRequest{Lost: []string{"n2", "n3"}}))(t)
	c.wantReply(c.send(writer, 0, call+"incr"+query, "5", "once"), "200", " 5\n")
	c.wantReply(c.send(writer, 0, call+"incr"+query, "1"), "200", " 6\n")
	c.eventually("the node is ready", func() bool { return strings.HasPrefix(c.send(writer, 0, "GET /readyz", ""), "200") })
	if s := c.scrape(0); s["shardd_halted"] != 0 {
		t.Errorf("a recovered node exports %v", s)
	}
}

func TestRestoreThatARecoveryEndsSaysSoAndCanBeRepeated(t *testing.T) {
	c, dir := plan(t, 3).timeout(briskTimeout).run(), t.TempDir()
	// These take three loads.
	for i := range 5 {
		must(c.store(0).Put(c.ctx, fmt.Sprint(i), make([]byte, 600<<10)))(t)
	}
	must(c.admin().Backup(c.ctx, dir, client.BackupOptions{}))(t)
	var (
		once      sync.Once
		recovered error
	)
	options := client.RestoreOptions{Space: "kv", As: "copy", Progress: func(p client.Progress) {
		if p.Step == "loading" {
			once.Do(func() {
				c.kill(2)
				_, recovered = c.admin().Recover(c.ctx, &sharddpb.RecoverRequest{Lost: []string{"n3"}})
			})
		}
	}}
	_, err := c.admin().Restore(c.ctx, dir, options)
	if recovered != nil || !errors.Is(err, client.ErrNotApplied) {
		t.Fatalf("the recovery returned %v, and the restore %v", recovered, err)
	}
	wantError(t, err, "the cluster was recovered")
	must(c.admin().Restore(c.ctx, dir, options))(t)
}
