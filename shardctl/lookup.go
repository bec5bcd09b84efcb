package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

// Version returns the version of this node's copy of the layout.
func (c *Controller) Version() uint64 { return c.layout.Version }

// Nodes returns the nodes that are registered and not retired, by ID. The caller must not change them.
func (c *Controller) Nodes() []*sharddpb.Node { return c.layout.Members }

// Retired reports whether a node was removed, or has lost its name to another. Only a removal is final.
func (c *Controller) Retired(id base.NodeID) bool { return c.layout.Retired(id) }

// Displaced reports whether a node has lost its name to another. It still votes, and may take the name back.
func (c *Controller) Displaced(id base.NodeID) bool { return c.layout.Displaced(id) }

// Space returns the user's space that has that name.
func (c *Controller) Space(name string) (base.Space, bool) {
	if s := c.layout.Named[name]; s != nil && !s.Hidden() {
		return s.Space, true
	}
	return base.Space{}, false
}

// SpaceByID returns any space that the layout has had.
func (c *Controller) SpaceByID(id base.SpaceID) (base.Space, bool) {
	if s := c.layout.Spaces[id]; s != nil {
		return s.Space, true
	}
	return base.Space{}, false
}

// Shard returns a shard's recorded descriptor, and whether it was merged away or dropped.
func (c *Controller) Shard(group base.GroupID) (d base.Descriptor, gone, ok bool) {
	if s := c.layout.Shards[group]; s != nil {
		return s.Descriptor, s.Gone(), true
	}
	return base.Descriptor{}, false, false
}

// Routes returns up to limit shards of a space, starting with the one that holds from. Only the
// controller's leader knows their leaders.
func (c *Controller) Routes(space base.SpaceID, from base.Position, limit int) []*sharddpb.Route {
	in := c.layout.Spaces[space]
	if in == nil || in.Gone {
		return nil
	}
	var routes []*sharddpb.Route
	for s := range in.From(from) {
		if len(routes) >= limit {
			break
		}
		routes = append(routes, &sharddpb.Route{Shard: wire.DescriptorProto(s.Descriptor), Leader: uint64(c.view.LeaderOf(s))})
	}
	return routes
}

// Dropped reports whether a space is gone for good.
func (c *Controller) Dropped(id base.SpaceID) bool {
	in := c.layout.Spaces[id]
	return in != nil && in.Gone
}

// Layout returns all the rows of this node's copy of the layout.
func (c *Controller) Layout() *pb.Layout { return c.layout.AllRows() }

// NodeName returns a name for any node, even one that the layout does not have.
func (c *Controller) NodeName(id base.NodeID) string { return c.view.NodeName(id) }

// Leader returns the live node that says it leads the controller in the highest term, or zeros.
func (c *Controller) Leader() (base.NodeID, base.Term) { return c.view.Leader() }

// KeepsFormerReplica reports whether this node is to keep its replica of a shard that has left it. A
// displaced node does while the shard has no live majority. The replicas that took its place may have
// been on directories that are gone, and then a recovery has nothing better.
func (c *Controller) KeepsFormerReplica(d base.Descriptor) bool {
	return c.layout.Displaced(c.view.Self) && !layout.Majority(layout.NodesOf(d.Config.Voters), c.view.Live)
}

// MustClose reports whether a shard is of a closing space, and this node is counted on to stay out of it.
func (c *Controller) MustClose(group base.GroupID) bool {
	s := c.layout.Shards[group]
	if s == nil || s.Merged || !s.Owner.Closing() {
		return false
	}
	return slices.Contains(slices.Concat(s.VoterSets()...), c.view.Self)
}

// ClusterVersion returns the version in force, as this node's copy of the layout has it.
func (c *Controller) ClusterVersion() base.ClusterVersion { return c.layout.ClusterVersion() }
