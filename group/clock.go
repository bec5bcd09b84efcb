package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// A node whose clock is off knows the time only from its peers' beats. So it leads a group only if
// no other replica can: it hands over, and is passed over as a successor. It may still win an
// election, which keeps the group available, and then hands over in turn.

func (r *Replica) clockOff(m base.Member) bool { return r.env.Host.Condition(m.Node).ClockOff }

// betterTimekeeper reports whether a replica with a good clock could take over from this leader.
func (r *Replica) betterTimekeeper() bool {
	return slices.ContainsFunc(r.raft.Config().Voters, func(m base.Member) bool { return r.canLead(m) && !r.clockOff(m) })
}
