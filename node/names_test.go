package node

import (
	"path/filepath"
	"slices"
	"testing"

	sharddpb "github.com/shardd/shardd/proto"
)

// awaitMember waits until node i, on the directory that it has now, is listed and the cluster is full.
func (c *cluster) awaitMember(i int) {
	c.t.Helper()
	c.eventually(c.configs[i].Name+" is a member", func() bool {
		nodes, _ := c.admin().Nodes(c.ctx)
		return slices.ContainsFunc(nodes, func(n *sharddpb.NodeStatus) bool {
			return n.GetNode().GetId() == c.nodes[i].self.Node.GetId()
		})
	})
	c.awaitFull()
}

func TestNodeIsAMemberAgainAfterAMissedMount(t *testing.T) {
	c := plan(t, 3).timeout(briskTimeout).run()
	must(c.admin().SetBalancer(c.ctx, &sharddpb.SetBalancerRequest{On: new(true)}))(t)
	for _, data := range []string{filepath.Join(t.TempDir(), "unmounted"), c.configs[2].Data} {
		c.stop(2)
		c.configs[2].Data = data
		c.start(2)
		c.awaitMember(2)
		must(c.store(0).Put(c.ctx, "directory", []byte(data)))(t)
	}
	// The shard now needs the node that came back, and a client must find it.
	c.kill(1)
	c.wantValue(c.store(0), "directory", c.configs[2].Data)
	must(c.store(2).Put(c.ctx, "directory", nil))(t)
}
