package node

import (
	"testing"

	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestClientsWriteToTheRecoveredNodeWhileTheLostOnesServeOn(t *testing.T) {
	c := plan(t, 3).timeout(briskTimeout).run()
	old := kv.NewStore(c.dial(1).Space("kv"))
	must(old.Put(c.ctx, "k", []byte("v")))(t)
	c.awaitFull()
	c.kill(1)
	c.kill(2)
	must(c.admin().Recover(c.ctx, &sharddpb.RecoverRequest{Lost: []string{"n2", "n3"}}))(t)
	for _, i := range []int{1, 2} {
		c.faults[i] = new(inject.Faults)
		c.faults[i].Set(c.nodes[0].Address(), inject.Link{Cut: true})
		c.nodes[i] = must(Start(inject.WithFaults(c.ctx, c.faults[i]), c.configs[i]))(t)
	}
	must(c.store(1).Put(c.ctx, "lost", nil))(t) // The lost nodes do have a majority.

	fresh := c.dial(2).Space("kv")
	must(old.Put(c.ctx, "old", []byte("1")))(t)
	must(kv.NewStore(fresh).Put(c.ctx, "fresh", []byte("1")))(t)
	must(fresh.CallJSON(c.ctx, "json", "incr", []byte("1")))(t)
	for _, key := range []string{"old", "fresh", "json"} {
		c.wantValue(c.store(0), key, "1")
	}
}
