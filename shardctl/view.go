package shardctl

import (
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// Liveness is what the node's failure detector knows.
type Liveness interface {
	// Live reports whether a node was heard within an election timeout. This node is live.
	Live(node base.NodeID) bool
	// Leaving reports whether a node is shutting down.
	Leaving(node base.NodeID) bool
}

// Config is the part of a View that never changes.
type Config struct {
	Liveness
	// node describes this node.
	node      *sharddpb.Node
	clusterID base.ClusterID
	settings  Balancing
	logger    *slog.Logger
}

// view is the cluster as one node sees it: what the layout records, and what the node has heard since.
type view struct {
	Config
	clock
	self base.NodeID

	layout    *layout
	peers     peers
	namesakes namesakes
	readiness readiness
	// term is nil unless this node leads the controller's group.
	term *leaderTerm
}

// leaderTerm is what the controller's leader has heard in one term. None of it is needed for safety:
// the next leader starts with nothing, and the shards report again.
type leaderTerm struct {
	number base.Term
	began  tick
	// current says that the copy of the layout holds all that earlier leaders wrote.
	current bool

	reports  shardReports
	closures closures
	health   map[base.NodeID]nodeHealth
	// healthChecked is when health was last brought up to date.
	healthChecked tick
}

// newView returns a view that has an empty layout and has heard nothing.
func newView(config Config, time clock) *view {
	v := &view{Config: config, clock: time, self: idOf(config.node), layout: newLayout(), peers: newPeers(idOf(config.node))}
	v.namesakes.view = v
	return v
}

// advanceClock lets one tick pass.
func (v *view) advanceClock() {
	v.ticks++
	v.readiness.tick(v.layout, ClusterVersionOf(v.node), v.ticks)
}

// beginTerm starts a term in which this node leads the controller, and has heard from no shard yet.
func (v *view) beginTerm(number base.Term) {
	v.term = &leaderTerm{
		number: number, began: v.ticks, reports: newShardReports(),
		closures: closures{view: v, bySpace: map[base.SpaceID]*closure{}}, health: map[base.NodeID]nodeHealth{},
	}
}

// leadingTerm returns the term in which this node leads the controller, or zero.
func (v *view) leadingTerm() base.Term {
	if v.term == nil {
		return 0
	}
	return v.term.number
}

// serving reports whether this node leads the controller and its copy of the layout is current.
func (v *view) serving() bool { return v.term != nil && v.term.current }

// repairAfter returns how long a node may be silent before its replicas are replaced.
func (v *view) repairAfter() time.Duration { return v.settings.repairDelay(v.layout.balancer) }

// newlyElected reports whether this leader is too new to conclude that a silent node is dead.
func (v *view) newlyElected() bool { return v.ledFor() <= v.timeouts(1) }

// ledFor returns how long this node has led the controller.
func (v *view) ledFor() tick { return v.ticks - v.term.began }
