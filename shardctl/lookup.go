package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Version returns the version of this node's copy of the layout.
func (c *Controller) Version() uint64 { return c.layout.version }

// Nodes returns the nodes that are registered and not retired, by ID. The caller must not change them.
func (c *Controller) Nodes() []*sharddpb.Node { return c.layout.members }

// Retired reports whether a node was removed, or has lost its name to another. Only a removal is final.
func (c *Controller) Retired(id base.NodeID) bool { return c.layout.retired(id) }

// Displaced reports whether a node has lost its name to another. It still votes, and may take the name back.
func (c *Controller) Displaced(id base.NodeID) bool { return c.layout.displaced(id) }

// Space returns the user's space that has that name.
func (c *Controller) Space(name string) (base.Space, bool) {
	if s := c.layout.named[name]; s != nil && !s.hidden() {
		return s.Space, true
	}
	return base.Space{}, false
}

// Shard returns a shard's recorded descriptor, and whether it was merged away or dropped.
func (c *Controller) Shard(group base.GroupID) (d base.Descriptor, gone, ok bool) {
	if s := c.layout.shards[group]; s != nil {
		return s.Descriptor, s.gone(), true
	}
	return base.Descriptor{}, false, false
}

// Routes returns up to limit shards of a space, starting with the one that holds from. Only the
// controller's leader knows their leaders.
func (c *Controller) Routes(space base.SpaceID, from base.Position, limit int) []*sharddpb.Route {
	in := c.layout.spaces[space]
	if in == nil || in.gone {
		return nil
	}
	var routes []*sharddpb.Route
	for s := range in.from(from) {
		if len(routes) >= limit {
			break
		}
		routes = append(routes, &sharddpb.Route{Shard: wire.DescriptorProto(s.Descriptor), Leader: uint64(c.view.leaderOf(s))})
	}
	return routes
}

// Dropped reports whether a space is gone for good.
func (c *Controller) Dropped(id base.SpaceID) bool {
	in := c.layout.spaces[id]
	return in != nil && in.gone
}

// Layout returns all the rows of this node's copy of the layout.
func (c *Controller) Layout() *pb.Layout { return c.layout.allRows() }

// NodeName returns a name for any node, even one that the layout does not have.
func (c *Controller) NodeName(id base.NodeID) string { return c.view.nodeName(id) }

// Leader returns the live node that says it leads the controller in the highest term, or zeros.
func (c *Controller) Leader() (base.NodeID, base.Term) { return c.view.leader() }
