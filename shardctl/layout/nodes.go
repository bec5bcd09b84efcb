package layout

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Admitted returns the row that makes node a member. It keeps what an operator has asked of the node.
func (l *Layout) Admitted(node *sharddpb.Node) *pb.NodeRow {
	recorded := l.Nodes[IDOf(node)]
	row := &pb.NodeRow{Node: node, Drain: recorded.GetDrain()}
	if heir := l.Nodes[base.NodeID(recorded.GetReplacement())]; heir.GetNode().GetName() != node.GetName() {
		row.Replacement = recorded.GetReplacement()
	}
	return row
}

func (l *Layout) listMembers() {
	l.Members, l.Former, l.Awaited = nil, nil, nil
	for _, id := range slices.Sorted(maps.Keys(l.Nodes)) {
		n := l.Nodes[id]
		if !n.GetRetired() {
			l.Members = append(l.Members, n.GetNode())
		} else if !n.GetRemoved() {
			l.Former = append(l.Former, n.GetNode())
		}
		if n.GetAwaited() {
			l.Awaited = n
		}
	}
}

// Member returns the node that has that name now, or nil.
func (l *Layout) Member(name string) *sharddpb.Node {
	if i := slices.IndexFunc(l.Members, func(n *sharddpb.Node) bool { return n.GetName() == name }); i >= 0 {
		return l.Members[i]
	}
	return nil
}

// Retired reports whether a node was removed, or has lost its name to another.
func (l *Layout) Retired(id base.NodeID) bool { return l.Nodes[id].GetRetired() }

// Displaced reports whether a node has lost its name to another, and may yet take it back.
func (l *Layout) Displaced(id base.NodeID) bool { return l.Retired(id) && !l.Nodes[id].GetRemoved() }

// Rival returns the other member that has node's name, or nil.
func (l *Layout) Rival(node *sharddpb.Node) *sharddpb.Node {
	if holder := l.Member(node.GetName()); holder.GetId() != node.GetId() {
		return holder
	}
	return nil
}

// Probation returns the ID of the member that is on probation, or zero.
func (l *Layout) Probation() base.NodeID {
	if l.Awaited == nil {
		return 0
	}
	return IDOf(l.Member(l.Awaited.GetNode().GetName()))
}

// Drain returns what a node is being drained of.
func (l *Layout) Drain(id base.NodeID) pb.NodeRow_Drain { return l.Nodes[id].GetDrain() }

// Draining reports whether a node is to lead nothing, whether or not it keeps its replicas.
func (l *Layout) Draining(id base.NodeID) bool { return l.Drain(id) != pb.NodeRow_DRAIN_UNSPECIFIED }

// BeyondRepair reports whether so many of voters are retired that the rest are no majority.
func (l *Layout) BeyondRepair(voters []base.NodeID) bool {
	return !Majority(voters, func(id base.NodeID) bool { return !l.Retired(id) })
}

// InService counts the nodes that are neither retired nor being emptied.
func (l *Layout) InService() int {
	n := 0
	for _, node := range l.Members {
		if l.Drain(IDOf(node)) != pb.NodeRow_DRAIN_ALL {
			n++
		}
	}
	return n
}

// IDOf returns a node's ID.
func IDOf(node *sharddpb.Node) base.NodeID { return base.NodeID(node.GetId()) }

// NodesOf returns the nodes that members are on, in a new slice.
func NodesOf(members []base.Member) []base.NodeID {
	nodes := make([]base.NodeID, len(members))
	for i, m := range members {
		nodes[i] = m.Node
	}
	return nodes
}

// ConvertIDs copies IDs to a slice of another type.
func ConvertIDs[To, From ~uint64](from []From) []To {
	to := make([]To, len(from))
	for i, id := range from {
		to[i] = To(id)
	}
	return to
}

// Majority reports whether more than half of nodes pass the test.
func Majority(nodes []base.NodeID, test func(base.NodeID) bool) bool {
	passed := 0
	for _, node := range nodes {
		if test(node) {
			passed++
		}
	}
	return 2*passed > len(nodes)
}

// SameNodes reports whether members are on exactly these nodes, none of which is repeated.
func SameNodes(nodes []base.NodeID, members []base.Member) bool {
	return len(nodes) == len(members) &&
		!slices.ContainsFunc(members, func(m base.Member) bool { return !slices.Contains(nodes, m.Node) })
}
