package observe

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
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
	// Node describes this node.
	Node      *sharddpb.Node
	ClusterID base.ClusterID
	Settings  layout.Balancing
	Logger    *slog.Logger
}

// View is the cluster as one node sees it: what the layout records, and what the node has heard since.
type View struct {
	Config
	Clock
	Self base.NodeID

	Layout    *layout.Layout
	Peers     Peers
	Namesakes Namesakes
	readiness readiness
	// Docket has the layout's bars, amended by the incidents that it does not show yet.
	Docket *bar.Docket
	// Term is nil unless this node leads the controller's group.
	Term *LeaderTerm
}

// LeaderTerm is what the controller's leader has heard in one term. None of it is needed for safety:
// the next leader starts with nothing, and the shards report again.
type LeaderTerm struct {
	number base.Term
	began  Tick
	// Current says that the copy of the layout holds all that earlier leaders wrote.
	Current bool

	Reports  ShardReports
	Closures Closures
	health   map[base.NodeID]nodeHealth
	// healthChecked is when health was last brought up to date.
	healthChecked Tick
}

// NewView returns a view that has an empty layout and has heard nothing.
func NewView(config Config, time Clock) *View {
	v := &View{Config: config, Clock: time, Self: layout.IDOf(config.Node), Layout: layout.New(), Peers: newPeers(layout.IDOf(config.Node))}
	v.Namesakes.view = v
	v.Docket = bar.NewDocket(v.Self, bar.Build(config.Node.GetBuild()))
	return v
}

// AdvanceClock lets one tick pass.
func (v *View) AdvanceClock() {
	v.Ticks++
	v.readiness.tick(v.Layout, layout.ClusterVersionOf(v.Node), v.Ticks)
}

// BeginTerm starts a term in which this node leads the controller, and has heard from no shard yet.
func (v *View) BeginTerm(number base.Term) {
	v.Term = &LeaderTerm{
		number: number, began: v.Ticks, Reports: newShardReports(),
		Closures: Closures{view: v, bySpace: map[base.SpaceID]*closure{}}, health: map[base.NodeID]nodeHealth{},
	}
}

// LeadingTerm returns the term in which this node leads the controller, or zero.
func (v *View) LeadingTerm() base.Term {
	if v.Term == nil {
		return 0
	}
	return v.Term.number
}

// Serving reports whether this node leads the controller and its copy of the layout is current.
func (v *View) Serving() bool { return v.Term != nil && v.Term.Current }

// RepairAfter returns how long a node may be silent before its replicas are replaced.
func (v *View) RepairAfter() time.Duration { return v.Settings.RepairDelay(v.Layout.Balancer) }

// NewlyElected reports whether this leader is too new to conclude that a silent node is dead.
func (v *View) NewlyElected() bool { return v.LedFor() <= v.Timeouts(1) }

// LedFor returns how long this node has led the controller.
func (v *View) LedFor() Tick { return v.Ticks - v.Term.began }

// NodeName returns a name for any node, even one that the layout does not have.
func (v *View) NodeName(id base.NodeID) string {
	switch n := v.Layout.Nodes[id]; {
	case v.Layout.Displaced(id):
		return n.GetNode().GetName() + " (former)"
	case n.GetRetired():
		return n.GetNode().GetName() + " (retired)"
	case n != nil:
		return n.GetNode().GetName()
	case id == v.Self:
		return v.Node.GetName()
	default:
		return fmt.Sprintf("#%d", id)
	}
}

// SpaceName returns a name for any space, even one that the layout does not have.
func (v *View) SpaceName(id base.SpaceID) string {
	if in := v.Layout.Spaces[id]; in != nil {
		return in.Name
	}
	return fmt.Sprintf("#%d", id)
}

// Names returns the nodes' names, sorted.
func (v *View) Names(nodes []base.NodeID) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = v.NodeName(node)
	}
	slices.Sort(names)
	return names
}

// NameList returns the nodes' names, sorted and joined with commas.
func (v *View) NameList(nodes []base.NodeID) string { return strings.Join(v.Names(nodes), ", ") }

// VoterNames names the voters on both sides of a joint configuration.
func (v *View) VoterNames(s *layout.Shard) []string {
	voters := slices.DeleteFunc(s.Config.Members(), func(m base.Member) bool { return !s.Config.Votes(m) })
	return v.Names(layout.NodesOf(voters))
}
