package shardctl

import (
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
)

// A dropped space goes on serving on nodes that have not heard of the drop. If its name went to a new
// space meanwhile, those nodes would acknowledge writes that the new space never has. So the old space
// is closing, and holds the name, until none of its shards can find a majority.
//
// A node closes a shard by storing a tombstone for it, and says in its heartbeats how far it has got.
// Silence proves nothing, and neither does retirement, since a node that is cut off does not hear of it.

const (
	// leaseTimeouts is how many election timeouts a lease is given to run out, with room for slow ticks.
	leaseTimeouts = 2
	// releaseWait is how long a request waits for a name. It is well inside the time that a client gives
	// an attempt, past which a refusal would turn into an unknown outcome.
	releaseWait = time.Second
)

// closures is the leader's progress with the closing spaces.
type closures struct {
	view    *view
	bySpace map[base.SpaceID]*closure
}

// closure is the leader's progress with one closing space.
type closure struct {
	// open holds the sets of voters that were last seen able to form a majority.
	open [][]base.NodeID
	// voters holds every node in any such set, sorted.
	voters []base.NodeID
	// leasesEnd is when the last lease has run out. It is zero until open is empty.
	leasesEnd tick
}

func (s *space) closing() bool { return s.row.GetClosing() != nil }

// closingNamed returns the closing spaces that hold a name.
func (l *layout) closingNamed(name string) []*space {
	return slices.DeleteFunc(slices.Clone(l.closing), func(in *space) bool { return in.Name != name })
}

// voterSets returns the sets of nodes of which a dropped shard needs a majority to commit anything: its
// recorded voters, and those to which it was being moved. It cannot have got further, since each step of a
// move is ordered only once the last is recorded. The old side of a joint configuration can do nothing alone.
func (s *shard) voterSets() [][]base.NodeID {
	sets := [][]base.NodeID{nodesOf(s.Config.Voters)}
	for _, move := range s.space.row.GetClosing().GetMoves() {
		if base.GroupID(move.GetShard()) == s.Group {
			sets = append(sets, convertIDs[base.NodeID](move.GetVoters()))
		}
	}
	return sets
}

// MustClose reports whether a shard is of a closing space, and this node is counted on to stay out of it.
func (c *Controller) MustClose(group base.GroupID) bool {
	s := c.layout.shards[group]
	if s == nil || s.merged || !s.space.closing() {
		return false
	}
	return slices.Contains(slices.Concat(s.voterSets()...), c.view.self)
}

// hasClosed reports whether a node has said that it is done with a closing space.
func (c *closures) hasClosed(node base.NodeID, in *space) bool {
	return c.view.peers.condition(node).closedVersion >= c.view.layout.versionOf(in)
}

// closureOf returns the progress with a closing space, brought up to date.
func (c *closures) closureOf(in *space) *closure {
	progress := c.bySpace[in.ID]
	if progress == nil {
		progress = newClosure(in)
		c.bySpace[in.ID] = progress
	}
	progress.open = slices.DeleteFunc(progress.open, func(voters []base.NodeID) bool {
		return !majority(voters, func(id base.NodeID) bool { return !c.hasClosed(id, in) })
	})
	return progress
}

func newClosure(in *space) *closure {
	var sets [][]base.NodeID
	for s := range in.from("") {
		for _, voters := range s.voterSets() {
			slices.Sort(voters)
			sets = append(sets, voters)
		}
	}
	slices.SortFunc(sets, slices.Compare)
	sets = slices.CompactFunc(sets, slices.Equal)
	return &closure{open: sets, voters: distinctNodes(sets)}
}

func distinctNodes(sets [][]base.NodeID) []base.NodeID {
	nodes := slices.Concat(sets...)
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// closed reports whether no shard of a closing space can acknowledge a write or serve a lease read.
func (c *closures) closed(in *space) bool {
	progress := c.closureOf(in)
	if len(progress.open) > 0 {
		return false
	}
	straggles := func(id base.NodeID) bool { return !c.hasClosed(id, in) }
	if !c.view.clusterID.Leases() || !slices.ContainsFunc(progress.voters, straggles) {
		return true
	}
	if progress.leasesEnd == 0 {
		progress.leasesEnd = c.view.ticks + c.view.timeouts(leaseTimeouts)
	}
	return c.view.ticks >= progress.leasesEnd
}

// releaseNames frees the names of the spaces that have closed.
func (c *closures) releaseNames(d *draft) {
	maps.DeleteFunc(c.bySpace, func(id base.SpaceID, _ *closure) bool { return !c.view.layout.spaces[id].closing() })
	for _, in := range c.view.layout.closing {
		if !d.full() && c.closed(in) {
			d.releaseName(in)
		}
	}
}

// unreachable returns the silent nodes that keep a space from closing. There are none if it will close
// without them, or while this leader is too new to tell.
func (c *closures) unreachable(in *space) []base.NodeID {
	if c.view.newlyElected() {
		return nil
	}
	absent := func(id base.NodeID) bool { return !c.hasClosed(id, in) && !c.view.Live(id) }
	stuck := slices.DeleteFunc(slices.Clone(c.closureOf(in).open), func(voters []base.NodeID) bool {
		return !majority(voters, absent)
	})
	return slices.DeleteFunc(distinctNodes(stuck), func(id base.NodeID) bool { return !absent(id) })
}

// checkReleased refuses a name that a closing space holds.
func (c *closures) checkReleased(name string) *refusal.Error {
	var refused *refusal.Error
	for _, in := range c.view.layout.closingNamed(name) {
		if absent := c.unreachable(in); len(absent) > 0 {
			return refusal.New(refusal.Conflict, heldName, name, c.view.nameList(absent))
		}
		refused = refusal.New(refusal.Unavailable, "space %q was dropped, and its name is held until its nodes "+
			"have closed its shards; try again shortly", name)
	}
	return refused
}

// heldName takes the name of a closing space, and its absentees.
const heldName = "space %q was dropped, but its name is held, since it may still take writes on %s, which the " +
	"controller cannot reach; bring them back or, if they are stopped for good, free the name with " +
	"\"shardctl space drop %[1]s --yes --force\""

// whileClosing returns a test of whether a request for these names should wait for one to be released. That
// takes a healthy cluster a moment, so a caller that does not retry can make a space that it has just dropped.
func (v *view) whileClosing(names ...string) func() bool {
	deadline := v.ticks + v.ticksIn(releaseWait)
	return func() bool {
		return v.ticks < deadline && slices.ContainsFunc(v.layout.closing, func(in *space) bool {
			return slices.Contains(names, in.Name) && len(v.term.closures.unreachable(in)) == 0
		})
	}
}

func (r *reporter) inspectClosing(f *findings) {
	for _, in := range r.layout.closing {
		absent := r.view.term.closures.unreachable(in)
		switch {
		case len(absent) == 0:
		case r.layout.named[in.Name] != nil:
			// A leader of the first release has given the name out while it was held.
			f.remarks.add("an earlier space named %q was dropped, but may still take writes on %s, which the "+
				"controller cannot reach; bring them back, or keep clients away from them", in.Name, r.view.nameList(absent))
		default:
			f.remarks.add(heldName, in.Name, r.view.nameList(absent))
		}
	}
}
