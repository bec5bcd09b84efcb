package shardctl

import (
	"fmt"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/planner"
	"github.com/shardd/shardd/shardctl/words"
)

// reduction is a change in the number of replicas of a shard, or of all those of a space.
type reduction struct {
	// of names the shard or the space.
	of       string
	from, to int
}

// risky reports whether it deletes replicas, and leaves too few to serve through the loss of one.
func (r reduction) risky() bool { return r.to < r.from && r.to < planner.SturdyReplicas }

func (r reduction) String() string {
	return fmt.Sprintf("%s would go from %d to %s, too few to serve through the loss of a node",
		r.of, r.from, words.Count(r.to, "replica"))
}

// check refuses a risky reduction that was not confirmed. A dry run changes nothing, and needs no confirming.
func (r reduction) check(d *layout.Draft, confirmed bool) *refusal.Error {
	if !r.risky() || confirmed || d.DryRun {
		return nil
	}
	return refusal.New(refusal.Conflict, "%v; add --yes to go ahead, or set confirm in the request", r)
}

// warn adds a risky reduction to the plan that a dry run shows.
func (r reduction) warn(d *layout.Draft, op layout.Operation) layout.Operation {
	if r.risky() && d.DryRun {
		op.Status.Plan += fmt.Sprintf("; %v, so this needs --yes", r)
	}
	return op
}
