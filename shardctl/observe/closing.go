package observe

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/shardctl/layout"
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

// Closures is the leader's progress with the closing spaces.
type Closures struct {
	view    *View
	bySpace map[base.SpaceID]*closure
}

// closure is the leader's progress with one closing space.
type closure struct {
	// open holds the sets of voters that were last seen able to form a majority.
	open [][]base.NodeID
	// voters holds every node in any such set, sorted.
	voters []base.NodeID
	// leasesEnd is when the last lease has run out. It is zero until open is empty.
	leasesEnd Tick
}

// hasClosed reports whether a node has said that it is done with a closing space.
func (c *Closures) hasClosed(node base.NodeID, in *layout.Space) bool {
	return c.view.Peers.Condition(node).closedVersion >= c.view.Layout.VersionOf(in)
}

// closureOf returns the progress with a closing space, brought up to date.
func (c *Closures) closureOf(in *layout.Space) *closure {
	progress := c.bySpace[in.ID]
	if progress == nil {
		progress = newClosure(in)
		c.bySpace[in.ID] = progress
	}
	progress.open = slices.DeleteFunc(progress.open, func(voters []base.NodeID) bool {
		return !layout.Majority(voters, func(id base.NodeID) bool { return !c.hasClosed(id, in) })
	})
	return progress
}

func newClosure(in *layout.Space) *closure {
	var sets [][]base.NodeID
	for s := range in.From("") {
		for _, voters := range s.VoterSets() {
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
func (c *Closures) closed(in *layout.Space) bool {
	progress := c.closureOf(in)
	if len(progress.open) > 0 {
		return false
	}
	straggles := func(id base.NodeID) bool { return !c.hasClosed(id, in) }
	if !c.view.ClusterID.Leases() || !slices.ContainsFunc(progress.voters, straggles) {
		return true
	}
	progress.leasesEnd = cmp.Or(progress.leasesEnd, c.view.Ticks+c.view.Timeouts(leaseTimeouts))
	return c.view.Ticks >= progress.leasesEnd
}

// ReleaseNames frees the names of the spaces that have closed.
func (c *Closures) ReleaseNames(d *layout.Draft) {
	maps.DeleteFunc(c.bySpace, func(id base.SpaceID, _ *closure) bool { return !c.view.Layout.Spaces[id].Closing() })
	for _, in := range c.view.Layout.Closing {
		if !d.Full() && c.closed(in) {
			d.ReleaseName(in)
		}
	}
}

// Unreachable returns the silent nodes that keep a space from closing. There are none if it will close
// without them, or while this leader is too new to tell.
func (c *Closures) Unreachable(in *layout.Space) []base.NodeID {
	if c.view.NewlyElected() {
		return nil
	}
	absent := func(id base.NodeID) bool { return !c.hasClosed(id, in) && !c.view.Live(id) }
	stuck := slices.DeleteFunc(slices.Clone(c.closureOf(in).open), func(voters []base.NodeID) bool {
		return !layout.Majority(voters, absent)
	})
	return slices.DeleteFunc(distinctNodes(stuck), func(id base.NodeID) bool { return !absent(id) })
}

// CheckReleased refuses a name that a closing space holds.
func (c *Closures) CheckReleased(name string) *refusal.Error {
	var refused *refusal.Error
	for _, in := range c.view.Layout.ClosingNamed(name) {
		if absent := c.Unreachable(in); len(absent) > 0 {
			return refusal.New(refusal.Conflict, HeldName, name, c.view.NameList(absent))
		}
		refused = refusal.New(refusal.Unavailable, "space %q was dropped, and its name is held until its nodes "+
			"have closed its shards; try again shortly", name)
	}
	return refused
}

// HeldName is the format of a message, which takes the name of a closing space and its unreachable nodes.
const HeldName = "space %q was dropped, but its name is held, since it may still take writes on %s, which the " +
	"controller cannot reach; bring them back or, if they are stopped for good, free the name with " +
	"\"shardctl space drop %[1]s --yes --force\""

// WhileClosing returns a test of whether a request for these names should wait for one to be released. That
// takes a healthy cluster a moment, so a caller that does not retry can make a space that it has just dropped.
func (v *View) WhileClosing(names ...string) func() bool {
	deadline := v.Ticks + v.TicksIn(releaseWait)
	return func() bool {
		return v.Ticks < deadline && slices.ContainsFunc(v.Layout.Closing, func(in *layout.Space) bool {
			return slices.Contains(names, in.Name) && len(v.Term.Closures.Unreachable(in)) == 0
		})
	}
}
