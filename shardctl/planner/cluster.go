package planner

import (
	"time"

	"github.com/shardd/shardd/internal/base"
)

// Cluster is all that the planner knows. The same Cluster always gives the same plan.
type Cluster struct {
	// Nodes come in any fixed order. A voter that is not among them counts as retired.
	Nodes []Node
	// Spaces may include base.ControllerSpace, with the voters that the controller wants as its
	// Replicas. Its shard is repaired, spread and drained like any other, but is never split, merged
	// or counted in evenness.
	Spaces []Space
	// BalancerOff stops every automatic action, repair too. Drains go on.
	BalancerOff bool
}

// Health is what is known of a node's process.
type Health uint8

const (
	// Live nodes have been heard lately. Only they are given anything.
	Live Health = iota
	// Down nodes are silent, but may yet return. They keep their replicas.
	Down
	// Dead nodes have been silent for long enough to have their replicas made again elsewhere.
	Dead
	// Retired nodes are no members. They are repaired even when most nodes look dead.
	Retired
)

// Drain is what an operator has asked to be taken off a node.
type Drain uint8

const (
	// NoDrain leaves a node in service.
	NoDrain Drain = iota
	// DrainLeaders moves a node's leaderships away. It keeps its share of replicas.
	DrainLeaders
	// DrainAll moves a node's replicas away, whatever its health, and gives it no more.
	DrainAll
)

// Node is one node of the cluster.
type Node struct {
	ID base.NodeID
	// Zone is shared by nodes that may fail together. The empty name is a zone like any other.
	Zone string
	// Machines are those that it can run at the version in force. The controller's need not be listed.
	Machines []string
	Health   Health
	Drain    Drain
	// Replacement, if set, takes this node's replicas wherever it can when they are drained or
	// repaired. The rest go elsewhere.
	Replacement base.NodeID
	// OnProbation is set while it may vanish with its data. It takes only shards that survive its loss.
	OnProbation bool
	// Leaving is set while its process shuts down. It is given nothing.
	Leaving bool
	// DiskFree is in bytes. Zero means unknown, which is taken as room enough.
	DiskFree uint64
	// DiskFull is set while it refuses writes.
	DiskFull bool
	// ClockOff is set while its clock is far from the others'. It is given no leadership.
	ClockOff bool
}

// Space is a space's settings and its shards.
type Space struct {
	ID      base.SpaceID
	Machine string
	// Replicas is the number of voters that each shard should have.
	Replicas int
	// SplitBytes is the size past which a shard is split. Zero turns that off.
	SplitBytes uint64
	// MergeBytes is the size under which two cold neighbours, together, are merged. Zero turns
	// merges off.
	MergeBytes uint64
	// SplitRate is the calls a second past which a shard is hot. Zero turns splits by load off.
	SplitRate uint64
	// Shards are in key order.
	Shards []Shard
}

// Hot reports whether a shard with this many calls a second is a candidate for a split by load.
func (s *Space) Hot(rate float64) bool {
	return s.SplitRate > 0 && rate > float64(s.SplitRate)
}

// Cold reports whether a shard with this many calls a second is quiet enough to merge. Two cold
// shards together stay well short of hot.
func (s *Space) Cold(rate float64) bool {
	return s.SplitRate == 0 || rate <= float64(s.SplitRate)/coldDivisor
}

// coldDivisor leaves a merged shard at a quarter of the rate that would split it, at most.
const coldDivisor = 8

// Shard is one shard's placement and load.
type Shard struct {
	ID     base.GroupID
	Voters []base.NodeID
	// Leader is zero if none is known. Such a shard is left alone, since nobody could carry out an
	// action.
	Leader base.NodeID

	// Bytes is its size, or the best guess at it. Only a shard that is Measured is split by size or
	// merged.
	Bytes    uint64
	Measured bool
	// ChangeBytes is what its kept changes take besides. They need room on a disk, but no split.
	ChangeBytes uint64
	// Rate is its reads and writes a second.
	Rate float64
	// HotKey is set if one key draws most of its calls, so that no split would share them out.
	HotKey bool
	// Indivisible is set if it is known to hold under two keys, or a split has just failed. It is
	// not split.
	Indivisible bool

	// Pinned shards move only for repair or a drain, and keep their leader unless its node is
	// drained. They merge only with a neighbour that is on the same nodes already.
	Pinned bool
	// FixedStart is set if the boundary with the shard before it must stay: it was set by hand, or
	// the map has a hole there.
	FixedStart bool

	// Busy is set while an operation has the shard. It gets no action.
	Busy bool
	// Target is the voters that a Busy shard will have, if they are changing. The planner reckons
	// with it in place of Voters, and counts the difference against Limits.MovesPerNode.
	Target []base.NodeID
	// TargetLeader is the leader that a Busy shard will have, if its operation names one.
	TargetLeader base.NodeID

	// SinceResize is how long ago it was created, split or merged.
	SinceResize time.Duration
	// SinceMove is how long ago a move or transfer of it last ended, well or badly. Use Never for a
	// shard that has had none, or a new shard will wait for Limits.MoveCooldown.
	SinceMove time.Duration
	// HotFor and ColdFor are how long Space.Hot and Space.Cold have been true of it without a break.
	HotFor, ColdFor time.Duration
}

// Never is the age of something that has not happened.
const Never time.Duration = 1<<63 - 1
