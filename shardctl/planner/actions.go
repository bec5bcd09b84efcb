package planner

import "github.com/shardd/shardd/internal/base"

// Actions is one round's plan. No shard is in two of its actions, so all may start at once. All should:
// two of them may be the halves of an exchange.
type Actions struct {
	// Moves come most urgent first.
	Moves     []Move
	Transfers []Transfer
	Splits    []Split
	Merges    []Merge
	// Holds say what needs doing and cannot be done, once for each obstacle and reason.
	Holds []Hold
}

// Len is the number of actions. Holds are not actions.
func (a *Actions) Len() int {
	return len(a.Moves) + len(a.Transfers) + len(a.Splits) + len(a.Merges)
}

// Move changes a shard's voters: it replaces, adds or removes one.
type Move struct {
	Shard base.GroupID
	// Voters are all that the shard has afterwards.
	Voters []base.NodeID
	// From loses its replica and To gains one. Either is zero when the number of voters changes.
	From, To base.NodeID
	// Leader is set if From leads the shard: it is the best of Voters to hand over to. Any other
	// will do, at the cost of a later transfer.
	Leader base.NodeID
	Reason Reason
}

// Transfer hands a shard's leadership to another of its voters.
type Transfer struct {
	Shard    base.GroupID
	From, To base.NodeID
	Reason   Reason
}

// Split cuts a shard at the middle of its data if Reason is TooBig, or of its calls if it is TooHot.
type Split struct {
	Shard  base.GroupID
	Reason Reason
}

// Merge has Left absorb its neighbour Right, which is first moved to Left's nodes if need be.
type Merge struct {
	Left, Right base.GroupID
	// Voters are Left's.
	Voters []base.NodeID
	Reason Reason
}

// Reason is why an action is wanted.
type Reason uint8

const (
	// Repair replaces a replica on a dead or retired node.
	Repair Reason = iota + 1
	// SpreadZones takes a replica out of a zone that has more than its share of the shard.
	SpreadZones
	// Draining takes a replica or a leadership off a node at an operator's request.
	Draining
	// TooFewReplicas adds a voter to reach the space's count.
	TooFewReplicas
	// TooManyReplicas removes a voter to reach the space's count.
	TooManyReplicas
	// EvenBytes evens out the bytes that nodes hold.
	EvenBytes
	// EvenReplicas evens out the number of replicas that nodes hold.
	EvenReplicas
	// EvenSpace keeps one space's replicas or leaders from piling up on a few nodes.
	EvenSpace
	// EvenLeaders evens out the number of shards that nodes lead.
	EvenLeaders
	// EvenLoad evens out the calls that nodes serve as leaders.
	EvenLoad
	// TooBig splits a shard that has passed its space's SplitBytes.
	TooBig
	// TooHot splits a shard that has stayed past its space's SplitRate.
	TooHot
	// SmallAndCold merges two neighbours.
	SmallAndCold
)

// Obstacle is why something that is wanted cannot be done.
type Obstacle uint8

const (
	// MostNodesDead holds back repair and all balancing: when more than half the nodes are silent,
	// the fault is more likely in the network, and copying would swamp the rest.
	MostNodesDead Obstacle = iota + 1
	// NoMajority means that too few of the shard's voters are live for it to change.
	NoMajority
	// NoNode means that every live node in service already holds a replica of the shard.
	NoNode
	// NoMachine means that the nodes which could take it have not registered its machine.
	NoMachine
	// NoRoom means that the nodes which could take it lack the disk space.
	NoRoom
	// NoLeader means that none of the shard's other voters can take over its leadership.
	NoLeader
	// SingleHotKey means that a hot shard is not split, because one key draws most of its calls.
	SingleHotKey
)

// Hold is work that is wanted and cannot be done.
type Hold struct {
	Obstacle Obstacle
	// Reason is why the work is wanted.
	Reason Reason
	// Shards is how many are held back, and Shard is the first of them.
	Shards int
	Shard  base.GroupID
}
