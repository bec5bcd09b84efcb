package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// leadership is what the controller's leader keeps for one term. None of it is needed for safety:
// the next leader starts with nothing, and the shards report again.
type leadership struct {
	term  base.Term
	began tick
	// current says that the copy of the layout holds all that earlier leaders wrote.
	current bool

	requests []request
	// upkeepFirst makes requests and upkeep take turns, so that neither starves the other.
	upkeepFirst bool

	// joining holds the latest registrations that have not been looked at.
	joining  map[base.NodeID]*sharddpb.Node
	trackers map[base.GroupID]*tracker
	// ahead holds the shards whose reported descriptor may be newer than the recorded one.
	ahead map[base.GroupID]struct{}
	// unsettled holds the shards that have been reported with learners.
	unsettled map[base.GroupID]struct{}
	runs      map[base.OpID]*run
	closures  map[base.SpaceID]*closure
	// nextGrowth and nextSpread are the earliest times for growSpaces and spreadVoters to look again.
	nextGrowth, nextSpread tick
	// oldFormatSeen is set from a report of a shard below the cluster version until that is looked into.
	oldFormatSeen bool

	balancer balancer
}

func newLeadership(term base.Term, now tick) *leadership {
	return &leadership{
		term:      term,
		began:     now,
		joining:   map[base.NodeID]*sharddpb.Node{},
		trackers:  map[base.GroupID]*tracker{},
		ahead:     map[base.GroupID]struct{}{},
		unsettled: map[base.GroupID]struct{}{},
		runs:      map[base.OpID]*run{},
		closures:  map[base.SpaceID]*closure{},
		balancer:  balancer{nodes: map[base.NodeID]vitals{}, shunned: map[base.NodeID]backoff{}},
	}
}

// fresh reports whether this leader is too new to conclude that a silent node is dead.
func (c *Controller) fresh() bool { return c.ticks-c.lead.began <= c.timeouts(1) }

// decide sends the orders that the layout calls for, and starts the next write if one is needed.
// A write holds either requests or upkeep, which keeps their decisions from touching the same row.
func (c *Controller) decide() {
	d := c.newDraft()
	upkeepFirst := c.lead.upkeepFirst
	if upkeepFirst {
		c.upkeep(d)
	}
	if d.empty() {
		c.takeRequests(d)
	}
	if d.empty() && !upkeepFirst {
		c.upkeep(d)
	}
	c.lead.upkeepFirst = len(d.answers) > 0
	if !d.empty() {
		c.startWrite(d)
	}
}

func (c *Controller) upkeep(d *draft) {
	if c.tendClusterVersion(d) {
		return
	}
	c.admitNodes(d)
	if !d.empty() {
		return // The end of a removal writes a node's row too.
	}
	c.recordDescriptors(d)
	c.advanceOperations(d)
	c.dropStrayLearners()
	c.releaseNames(d)
	c.growSpaces(d)
	if !c.tendVoters(d) {
		c.balance(d)
	}
}
