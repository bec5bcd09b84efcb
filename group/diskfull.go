package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// A shard takes no more users' data once its leader's disk, or too many of its followers', are nearly full. The room
// that is left on such a disk is its reserve. It serves the ways out: elections and the controller, so that an
// operator can drop a space, and commands that delete. Only a leader that evaluates commands can tell which those
// are, so any other shard takes no command at all.

// Reserve says how much is left on a disk that is nearly full. It is ReserveAmple for any other disk.
type Reserve uint8

const (
	// ReserveAmple lets a follower take every entry. A deletion is of no use to it without the entries before.
	ReserveAmple Reserve = iota
	// ReserveLow keeps the rest for the shards that have no majority without the node, and so take only deletions.
	ReserveLow
	// ReserveSpent keeps the rest for storing what has been accepted, and for compactions.
	ReserveSpent
)

// A reserve is low and spent below these numbers of free bytes. It takes reserveMargin more to rise again, so that
// each flush does not flip the state.
const (
	LowReserveBytes   = 160 << 20
	SpentReserveBytes = 64 << 20
	reserveMargin     = 16 << 20
)

// WithDisk returns the condition of a node that has just measured its disk.
func (c Condition) WithDisk(full bool, free uint64) Condition {
	below := func(level Reserve, bytes uint64) bool {
		return full && (free < bytes || c.Reserve >= level && free < bytes+reserveMargin)
	}
	switch {
	case below(ReserveSpent, SpentReserveBytes):
		c.Reserve = ReserveSpent
	case below(ReserveLow, LowReserveBytes):
		c.Reserve = ReserveLow
	default:
		c.Reserve = ReserveAmple
	}
	c.DiskFull = full
	return c
}

// checkDisks returns why a leader here would take no more data, or nil.
func (ms *members) checkDisks() *refusal.Error {
	if ms.group == base.ControllerGroup {
		return nil
	}
	if ms.condition(ms.self).DiskFull {
		return refusal.New(refusal.DiskFull, "the disk of node %s is full: free some space on it", ms.env.Name)
	}
	full := ms.countLive(func(c Condition) bool { return c.DiskFull })
	if full == 0 || ms.majorityHasRoom() {
		return nil
	}
	return refusal.New(refusal.DiskFull, "the disks of %d of shard %d's %d nodes are full: free some space on them",
		full, ms.group, len(ms.raft.Config().Voters))
}

func (ms *members) countLive(counts func(Condition) bool) (count int) {
	for _, m := range ms.raft.Config().Voters {
		if c := ms.condition(m); c.Live && counts(c) {
			count++
		}
	}
	return count
}

func (ms *members) majorityHasRoom() bool {
	return ms.countLive(func(c Condition) bool { return !c.DiskFull }) > len(ms.raft.Config().Voters)/2
}

// haveReserve reports whether this node, and a majority of the voters, have a reserve that is no worse than least.
func (ms *members) haveReserve(least Reserve) bool {
	has := func(c Condition) bool { return c.Reserve <= least }
	return has(ms.condition(ms.self)) && ms.countLive(has) > len(ms.raft.Config().Voters)/2
}

// hasRoomToLead reports whether m's disk suits a leader better than a full one here does.
func (ms *members) hasRoomToLead(m base.Member) bool {
	own, other := ms.condition(ms.self), ms.condition(m)
	return !other.DiskFull || ms.group == base.ControllerGroup ||
		own.Reserve == ReserveSpent && other.Reserve != ReserveSpent
}

// whyNoEntries returns why a leader here takes not even a command that deletes, or nil.
func (r *Replica) whyNoEntries() *refusal.Error {
	if r.noRoom != nil && r.meta.RunsOnce() && r.members.haveReserve(ReserveLow) {
		return nil
	}
	return r.noRoom
}

// shortage tells an evaluation what it must not keep.
func (r *Replica) shortage() apply.Shortage {
	if r.noRoom == nil {
		return apply.Shortage{}
	}
	return apply.Shortage{Why: r.noRoom.GetMessage(), Timers: !r.members.haveReserve(ReserveAmple)}
}

// lackRoomFor reports whether this replica must drop a message because its disk is full. Entries of earlier
// terms pass, since a new leader cannot commit without them.
func (ms *members) lackRoomFor(m raft.Message, loading apply.Loading) bool {
	if len(m.Entries) == 0 || ms.group == base.ControllerGroup {
		return false
	}
	own := ms.condition(ms.self)
	if !own.DiskFull {
		return false
	}
	spends := own.Reserve == ReserveAmple || own.Reserve == ReserveLow && !ms.majorityHasRoom()
	return slices.ContainsFunc(m.Entries, func(e raft.Entry) bool {
		// Until a restored shard is whole, any structural entry is taken for a load of its backup.
		isLoad := e.Kind == raft.EntryStructural && loading.Closed && !loading.Whole
		isCommands := e.Kind == raft.EntryCommands && (!spends || !wire.IsDelta(e.Data))
		return (isCommands || isLoad) && e.Term == m.Term
	})
}
