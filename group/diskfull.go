package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// A node whose disk is nearly full takes no more users' data into its log, as leader or as follower. The
// room that is left serves elections and the controller, so that an operator can still look at the
// cluster and drop a space.

// checkDisks returns why a leader here would take no commands, or nil.
func (ms *members) checkDisks() *refusal.Error {
	if ms.group == base.ControllerGroup {
		return nil
	}
	if ms.condition(ms.self).DiskFull {
		return refusal.New(refusal.DiskFull, "the disk of node %s is full: free some space on it", ms.env.Name)
	}
	voters := ms.raft.Config().Voters
	full, able := 0, 0
	for _, m := range voters {
		if c := ms.condition(m); c.Live && c.DiskFull {
			full++
		} else if c.Live {
			able++
		}
	}
	if full == 0 || able > len(voters)/2 {
		return nil
	}
	return refusal.New(refusal.DiskFull, "the disks of %d of shard %d's %d nodes are full: free some space on them", full, ms.group, len(voters))
}

// lackRoomFor reports whether this replica must drop a message because its disk is full. Entries of earlier
// terms pass, since a new leader cannot commit without them.
func (ms *members) lackRoomFor(m raft.Message, loading apply.Loading) bool {
	if len(m.Entries) == 0 || ms.group == base.ControllerGroup || !ms.condition(ms.self).DiskFull {
		return false
	}
	return slices.ContainsFunc(m.Entries, func(e raft.Entry) bool {
		// Until a restored shard is whole, any structural entry is taken for a load of its backup.
		isLoad := e.Kind == raft.EntryStructural && loading.Closed && !loading.Whole
		return (e.Kind == raft.EntryCommands || isLoad) && e.Term == m.Term
	})
}
