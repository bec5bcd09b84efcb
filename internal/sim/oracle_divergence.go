package sim

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// mayDiffer reports whether m is excused from being the same on every replica. If it is not, any
// verdict in it is a false alarm, and fails the run.
func (o *oracle) mayDiffer(node base.NodeID, m apply.Meta) bool {
	if o.fickle && m.Group != base.ControllerGroup {
		return true
	}
	if m.Divergence != nil {
		o.w.fail("node %d has a verdict against shard %d: %s", node, m.Group, wire.DescribeDivergence(m.Group, m.Divergence))
	}
	return false
}
