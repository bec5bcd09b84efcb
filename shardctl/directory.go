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
	// spaces is as of that version of the layout.
	spaces  map[string]base.Space
	version uint64
	// announced is the highest version that any node has said it has.
	announced uint64
}

// Directory returns the users' spaces that this node knows of.
func (c *Controller) Directory() base.Directory {
	d := &c.directory
	if d.version != c.layout.Version {
		d.spaces, d.version = map[string]base.Space{}, c.layout.Version
		for name, s := range c.layout.Named { // unordered: they go into a map
			if !s.Hidden() && s.ID != base.ControllerSpace {
				d.spaces[name] = s.Space
			}
		}
	}
	leader, _ := c.Leader()
	return base.Directory{Spaces: d.spaces, Complete: leader != 0 && d.version > 0 && d.version >= d.announced}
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
