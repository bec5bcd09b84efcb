package sim

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
)

// freeze says that a node has stored its right replica as frozen for one attempt at a merge.
type freeze struct {
	node    base.NodeID
	attempt apply.Attempt
}

// absorbing sees each change to a node's state before the oracle takes it in. If the change absorbs a shard,
// every right replica must have been frozen for this very attempt, and the commands that either half
// has forgotten must stay refused.
func (o *oracle) absorbing(node base.NodeID, change *job.Change) {
	if change.Removal == nil || change.Removal.Group == change.Group {
		return
	}
	// A split whose right half has already left the node removes that half, and absorbs nothing.
	if end := change.Checkpoints[0].Meta.Span.End; end != "" && end == change.Removal.Span.Start {
		return
	}
	left, right := o.stored(node, change.Group).state, o.stored(node, change.Removal.Group).state
	for _, voter := range left.Config.Voters {
		if !o.freezes[freeze{voter.Node, left.Attempt}] {
			o.w.fail("shard %d absorbed shard %d, which node %d had not frozen for attempt %d",
				left.Group, right.Group, voter.Node, left.Attempt.ID)
		}
	}
	if merged := change.Checkpoints[0].Meta; merged.Horizon < max(left.Horizon, right.Horizon) {
		o.w.fail("shard %d has horizon %d after a merge of halves with horizons %d and %d",
			merged.Group, merged.Horizon, left.Horizon, right.Horizon)
	}
}
