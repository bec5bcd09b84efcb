package shardctl

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
)

// directory keeps users' spaces by name, in a map that appliers can read while the layout changes.
type directory struct {
	// known is as of that version of the layout.
	known   base.Directory
	version uint64
	// announced is the highest version that any node has said it has.
	announced uint64
}

// Directory returns the users' spaces that this node knows of.
func (c *Controller) Directory() base.Directory {
	d := &c.directory
	if d.version != c.layout.Version {
		d.known, d.version = base.Directory{}, c.layout.Version
		for _, s := range c.layout.Named { // unordered: they go into a map
			if !s.Hidden() && s.ID != base.ControllerSpace {
				d.known.Add(s.Space)
			}
		}
	}
	leader, _ := c.Leader()
	d.known.Complete = leader != 0 && d.version > 0 && d.version >= d.announced
	return d.known
}

// SpacesWithMessages returns the spaces that can have any, by name.
func (c *Controller) SpacesWithMessages() ([]base.Space, *refusal.Error) {
	if c.layout.Version == 0 || c.layout.Version < c.directory.announced {
		return nil, refusal.New(refusal.Unavailable, "node %s has yet to hear of every space", c.view.Node.GetName())
	}
	if c.layout.ClusterVersion() < base.ClusterV2 {
		return nil, nil
	}
	spaces := slices.SortedFunc(maps.Values(c.Directory().Spaces), func(a, b base.Space) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(spaces, func(s base.Space) bool { return s.FSM }), nil
}
