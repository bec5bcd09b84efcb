package shardctl

import (
	"iter"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/layout"
)

// Announced returns the highest version of the layout that any node has said it has.
func (c *Controller) Announced() uint64 { return c.directory.announced }

// Registered reports whether this node is a member, as its copy of the layout has it.
func (c *Controller) Registered() bool {
	return c.layout.Nodes[c.view.Self] != nil && !c.layout.Retired(c.view.Self)
}

// VotesIn yields the shards that count on this node for a majority, the controller's too. It leaves out those that are being
// restored, which serve nobody yet.
func (c *Controller) VotesIn() iter.Seq[base.GroupID] {
	self := func(m base.Member) bool { return m.Node == c.view.Self }
	return func(yield func(base.GroupID) bool) {
		for s := range c.layout.AllShards() {
			votes := slices.ContainsFunc(s.Config.Voters, self) || slices.ContainsFunc(s.Config.Outgoing, self)
			if votes && !s.Owner.Hidden() && !yield(s.Group) {
				return
			}
		}
	}
}

// AwaitsRefill reports whether this node has taken the name of one whose replicas have not all been made again. A shard with
// no live majority is left out, since it cannot change its replicas.
func (c *Controller) AwaitsRefill() bool {
	former := func(m base.Member) bool {
		return c.layout.Displaced(m.Node) && c.layout.Nodes[m.Node].GetNode().GetName() == c.view.Node.GetName()
	}
	for s := range c.layout.AllShards() {
		lacking := slices.ContainsFunc(s.Config.Voters, former) || slices.ContainsFunc(s.Config.Outgoing, former)
		if lacking && layout.Majority(layout.NodesOf(s.Config.Voters), c.view.Live) {
			return true
		}
	}
	return false
}
