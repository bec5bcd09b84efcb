package shardctl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/planner"
)

// maxQuotedBytes bounds how much of a user's key or name is repeated in a message or a plan.
const maxQuotedBytes = 128

func quote[T ~string | ~[]byte](text T) string {
	if len(text) > maxQuotedBytes {
		return strconv.Quote(string(text[:maxQuotedBytes])) + "..."
	}
	return strconv.Quote(string(text))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func boundText(in base.Space, p base.Position) string {
	if in.Hashed {
		return fmt.Sprintf("hash %016x", hashOf(p))
	}
	return quote(p)
}

func spanText(s *shard) string {
	if s.Span.End == "" {
		return boundText(s.Space, s.Span.Start) + " to the end"
	}
	return boundText(s.Space, s.Span.Start) + " up to " + boundText(s.Space, s.Span.End)
}

func shardText(s *shard) string {
	if s.Group == base.ControllerGroup {
		return "the controller"
	}
	return fmt.Sprintf("shard %d", s.Group)
}

// names returns the nodes' names, sorted.
func (v *view) names(nodes []base.NodeID) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = v.nodeName(node)
	}
	slices.Sort(names)
	return names
}

func (v *view) nameList(nodes []base.NodeID) string { return strings.Join(v.names(nodes), ", ") }

func remedy(obstacle planner.Obstacle) string {
	switch obstacle {
	case planner.NoNode:
		return "start another node, or lower the space's --replicas"
	case planner.NoMachine:
		return "start a node that has the machine, at the version in force"
	case planner.NoRoom:
		return "free some disk space, or start another node"
	case planner.NoLeader:
		return "give the shard another live replica on a node in service"
	default:
		return "bring the dead nodes back first"
	}
}

func rateText(rate uint64) string {
	if rate == 0 {
		return " but never by load"
	}
	return fmt.Sprintf(" or %d calls a second", rate)
}

// sizeText gives a size exactly, in the largest unit that allows that.
func sizeText(size uint64) string {
	unit := "bytes"
	for larger := range strings.FieldsSeq("KiB MiB GiB TiB") {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return fmt.Sprintf("%d %s", size, unit)
}

// nodeName returns a name for any node, even one that the layout does not have.
func (v *view) nodeName(id base.NodeID) string {
	switch n := v.layout.nodes[id]; {
	case v.layout.displaced(id):
		return n.GetNode().GetName() + " (former)"
	case n.GetRetired():
		return n.GetNode().GetName() + " (retired)"
	case n != nil:
		return n.GetNode().GetName()
	case id == v.self:
		return v.node.GetName()
	default:
		return fmt.Sprintf("#%d", id)
	}
}
