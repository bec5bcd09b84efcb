package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// A node whose disk is nearly full takes no more users' commands into its log, as leader or as
// follower. The room that is left serves elections and the controller, so that an operator can still
// look at the cluster and drop a space.

// checkDisks returns why a leader would take no commands, or nil.
func (r *Replica) checkDisks() *refusal.Error {
	if r.group == base.ControllerGroup {
		return nil
	}
	if r.env.Host.Condition(r.env.Node).DiskFull {
		return refusal.New(refusal.DiskFull, "the disk of node %s is full: free some space on it", r.env.Name)
	}
	voters := r.raft.Config().Voters
	full, able := 0, 0
	for _, m := range voters {
		if c := r.env.Host.Condition(m.Node); c.Live && c.DiskFull {
			full++
		} else if c.Live {
			able++
		}
	}
	if full == 0 || able > len(voters)/2 {
		return nil
	}
	return refusal.New(refusal.DiskFull, "the disks of %d of shard %d's %d nodes are full: free some space on them", full, r.group, len(voters))
}

func (r *Replica) lacksRoomFor(m raft.Message) bool {
	return len(m.Entries) > 0 && r.group != base.ControllerGroup && r.env.Host.Condition(r.env.Node).DiskFull &&
		slices.ContainsFunc(m.Entries, func(e raft.Entry) bool { return r.carriesData(e) && e.Term == m.Term })
}
