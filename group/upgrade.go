package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
)

// obeyUpgrade proposes a version or a format, unless this very replica would park on it.
func (r *Replica) obeyUpgrade(upgrade *pb.Upgrade) {
	if r.parked != "" || !r.meta.CanUpgrade(upgrade) {
		return
	}
	version, format := base.Version(upgrade.GetVersion()), base.ClusterVersionOf(upgrade.GetFormat())
	if version > r.env.Machines[r.meta.Space.Machine].Version() || format > r.env.NewestFormat {
		return
	}
	// A difference that arose under the old rules is settled under them.
	if format > r.meta.Format && !r.digestsAgree() {
		return
	}
	if r.proposeStructural(&pb.Structural{Change: &pb.Structural_Upgrade{Upgrade: upgrade}}) != 0 {
		r.debug("proposed an upgrade", "version", version, "format", format)
	}
}

// unfit says why this build cannot run the shard as it now is, or returns "". Only a structural entry
// or a snapshot changes the version, so a replica that parks after each runs no handler in between.
func (r *Replica) unfit() string {
	name := r.meta.Space.Machine
	switch machine := r.env.Machines[name]; {
	case r.meta.Format > r.env.NewestFormat:
		return fmt.Sprintf("this node's build has cluster version %d, and the shard is at version %d; restart it with a newer build",
			r.env.NewestFormat, r.meta.Format)
	case machine == nil:
		return fmt.Sprintf("this node's build lacks machine %q; restart it with a build that has version %d or later", name, r.meta.Version)
	case machine.FSM() != r.meta.Space.FSM:
		return fmt.Sprintf("machine %q is an FSM in only one of this node's build and the space, and neither kind can read the other's state; restart it with a build that has the space's kind", name)
	case machine.Version() < r.meta.Version:
		return fmt.Sprintf("this node's build has version %d of machine %q, and a version never goes down; restart it with a build that has version %d or later",
			machine.Version(), name, r.meta.Version)
	}
	return ""
}

// parkIfUnfit follows a structural entry.
func (r *Replica) parkIfUnfit() {
	if why := r.unfit(); why != "" {
		r.debug("an entry outgrew the build")
		r.park(why)
	}
}

// premature reports whether a request calls an operation that the shard's version, or this build,
// does not have. It must stay out of the log, since a build that lacks it would park there.
func (r *Replica) premature(q request) bool {
	name := q.parcel.NewestOperation
	return name != "" && r.env.Machines[r.meta.Space.Machine].Needs(name) > r.meta.Version
}

// turnAway refuses a request that came premature, unless it is a read that can now be answered. The
// request has waited as a linearizable read does, since this replica might have missed an upgrade.
func (r *Replica) turnAway(q request) bool {
	switch {
	case r.premature(q) && !r.meta.Frozen(): // a frozen shard's keys may be at a later version by now
		r.debug("call came before its version")
		why := refusal.New(refusal.UnknownOperation, "%s", r.whyPremature(q))
		why.Operation = q.parcel.NewestOperation
		r.refuse(q, why)
	case r.premature(q) || q.writes():
		r.refuse(q, refusal.New(refusal.Busy, "shard %d was being upgraded or merged", r.group))
	default:
		return false
	}
	return true
}

func (r *Replica) whyPremature(q request) string {
	switch machine, name := r.env.Machines[r.meta.Space.Machine], q.parcel.NewestOperation; {
	case machine.Needs(name) <= machine.Version():
		return fmt.Sprintf("%q needs version %d of machine %q, and shard %d is at version %d; once every node has the new build, run \"shardctl upgrade %[3]s\"",
			name, machine.Needs(name), machine.Name(), r.group, r.meta.Version)
	case q.writes():
		return machine.Lacks(r.env.Name, "command", name)
	default:
		return machine.Lacks(r.env.Name, "query", name)
	}
}
