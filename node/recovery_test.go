package node

import (
	"errors"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestInterruptedRecoveryOutlastsARestartAndIsFinished(t *testing.T) {
	c := running(t, 3)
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
