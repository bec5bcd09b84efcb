package shardctl

import "github.com/shardd/shardd/internal/base"

// clockNotes names the nodes whose clocks need setting. The shards serve all the same.
func (c *Controller) clockNotes() []string {
	var notes problems
	for _, node := range c.layout.members {
		if id := base.NodeID(node.GetId()); c.peers.clockOff[id] && c.host.Live(id) {
			notes.add("the clock of node %s is far from the other nodes', so it leads only where no other can; set its clock", node.GetName())
		}
	}
	return notes.lines
}
