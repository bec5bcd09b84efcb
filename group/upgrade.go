package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
)

// obeyUpgrade proposes a version or a format, unless this very replica would park on it.
func (r *Replica) obeyUpgrade(upgrade *pb.Upgrade) {
	if r.life.parked() || !r.meta.CanUpgrade(upgrade) {
		return
	}
	version, format := base.Version(upgrade.GetVersion()), base.ClusterVersionOf(upgrade.GetFormat())
	if version > r.env.Machines[r.meta.Space.Machine].Version() || format > r.env.NewestFormat {
		return
	}
	// A difference that arose under the old rules is settled under them.
	if format > r.meta.Format && !r.env.NoDigests && !r.leader.poll.Agreed(r.asLeader()) {
		return
	}
	if r.proposeStructural(&pb.Structural{Change: &pb.Structural_Upgrade{Upgrade: upgrade}}) != 0 {
		r.debug(event.UpgradeProposed, "version", version, "format", format)
	}
}

// cannotRun says why this node's build cannot run a shard in state m, or returns "" if it can.
func (e *Env) cannotRun(m *apply.Meta) string {
	name := m.Space.Machine
	switch machine := e.Machines[name]; {
	case m.Format > e.NewestFormat:
		return fmt.Sprintf("this node's build has cluster version %d, and the shard is at version %d; restart it with a newer build",
			e.NewestFormat, m.Format)
	case machine == nil:
		return fmt.Sprintf("this node's build lacks machine %q; restart it with a build that has version %d or later", name, m.Version)
	case machine.FSM() != m.Space.FSM:
		return fmt.Sprintf("machine %q is an FSM in only one of this node's build and the space, and neither kind can read the other's state; "+
			"restart it with a build that has the space's kind", name)
	case machine.Version() < m.Version:
		return fmt.Sprintf("this node's build has version %d of machine %q, and a version never goes down; "+
			"restart it with a build that has version %d or later", machine.Version(), name, m.Version)
	default:
		return ""
	}
}

// premature reports whether a request calls an operation that the shard's version, or this build, does
// not have. Such a request must stay out of the log, since a build that lacks the operation would park on it.
func (e *Env) premature(q request, m *apply.Meta) bool {
	name := q.parcel.NewestOperation
	return name != "" && e.Machines[m.Space.Machine].Needs(name) > m.Version
}

// turnAwayPremature refuses a request that was premature when it came, and has since waited for this replica
// to catch up. It reports whether it did. Only a read that is no longer premature can go ahead.
func (r *Replica) turnAwayPremature(q request) bool {
	switch premature := r.env.premature(q, &r.meta); {
	case premature && !r.meta.Frozen(): // The keys of a frozen shard may be at a later version by now.
		r.debug(event.CallBeforeVersion)
		why := refusal.New(refusal.UnknownOperation, "%s", r.env.whyPremature(q, &r.meta))
		why.Operation = q.parcel.NewestOperation
		r.replies.refuse(q, why)
	case premature || q.writes():
		r.replies.refuse(q, refusal.New(refusal.Busy, "shard %d was being upgraded or merged", r.group))
	default:
		return false
	}
	return true
}

func (e *Env) whyPremature(q request, m *apply.Meta) string {
	switch machine, name := e.Machines[m.Space.Machine], q.parcel.NewestOperation; {
	case machine.Needs(name) <= machine.Version():
		return fmt.Sprintf("%q needs version %d of machine %q, and shard %d is at version %d; "+
			"once every node has the new build, run \"shardctl upgrade %[3]s\"", name, machine.Needs(name), machine.Name(), m.Group, m.Version)
	case q.writes():
		return machine.Lacks(e.Name, "command", name)
	default:
		return machine.Lacks(e.Name, "query", name)
	}
}
