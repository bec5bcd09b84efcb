package layout

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/shardctl/words"
)

// Space is a space as the layout records it.
type Space struct {
	base.Space
	Replicas int
	Created  base.Time
	// Gone is the proof that all its shards' replicas may be deleted.
	Gone bool
	// Row is nil for the controller's own space.
	Row *pb.SpaceRow
	// shards is ordered by start, which no change to a shard moves. It leaves out those that
	// were merged away.
	shards *btree.BTreeG[*Shard]
}

func newSpace(s base.Space) *Space {
	return &Space{Space: s, shards: btree.NewG(treeDegree, func(a, b *Shard) bool { return a.Span.Start < b.Span.Start })}
}

// Closing reports whether the space was dropped, and still holds its name.
func (s *Space) Closing() bool { return s.Row.GetClosing() != nil }

// WantedReplicas returns how many replicas a space is to have once there are enough nodes.
func (s *Space) WantedReplicas() int { return max(s.Replicas, int(s.Row.GetWantedReplicas())) }

// From yields the shard that holds p, and then those after it.
func (s *Space) From(p base.Position) iter.Seq[*Shard] {
	return func(yield func(*Shard) bool) {
		first := &Shard{Descriptor: base.Descriptor{Span: base.Span{Start: p}}}
		s.shards.DescendLessOrEqual(first, func(holder *Shard) bool {
			first = holder
			return false
		})
		s.shards.AscendGreaterOrEqual(first, yield)
	}
}

// ShardCount returns how many shards cover the space.
func (s *Space) ShardCount() int { return s.shards.Len() }

// Hidden reports whether the space is being restored, and is not whole yet. It holds its name, and
// users see nothing else of it.
func (s *Space) Hidden() bool { return s.Row.GetHidden() }

// Shard is a shard as the layout records it. One that is in the layout is never changed, only replaced.
type Shard struct {
	base.Descriptor
	Owner *Space
	Marks
}

// Marks are what the layout knows of a shard that the shard itself does not.
type Marks struct {
	// Pinned says that it was moved by hand, and FixedStart that its start was set by hand.
	Pinned, FixedStart bool
	// Merged says that its left neighbour has absorbed it.
	Merged bool
}

// VoterSets returns the sets of nodes of which a dropped shard needs a majority to commit anything: its
// recorded voters, and those to which it was being moved. It cannot have got further, since each step of a
// move is ordered only once the last is recorded. The old side of a joint configuration can do nothing alone.
func (s *Shard) VoterSets() [][]base.NodeID {
	sets := [][]base.NodeID{NodesOf(s.Config.Voters)}
	for _, move := range s.Owner.Row.GetClosing().GetMoves() {
		if base.GroupID(move.GetShard()) == s.Group {
			sets = append(sets, ConvertIDs[base.NodeID](move.GetVoters()))
		}
	}
	return sets
}

// Gone reports whether the shard was merged away, or dropped with its space.
func (s *Shard) Gone() bool { return s.Merged || s.Owner.Gone }

// HeldBy reports whether a node has a replica of the shard, as a voter or a learner.
func (s *Shard) HeldBy(node base.NodeID) bool {
	_, holds := s.Config.On(node)
	return holds
}

// RightNeighbour returns the shard that starts where s ends. s must not be the last of its space.
func (s *Shard) RightNeighbour() *Shard {
	right, _ := s.Owner.shards.Get(&Shard{Descriptor: base.Descriptor{Span: base.Span{Start: s.Span.End}}})
	return right
}

func (l *Layout) putSpace(r *pb.SpaceRow) *Space {
	id := base.SpaceID(r.GetSpace().GetId())
	s := l.Spaces[id]
	if s == nil {
		s = newSpace(wire.SpaceOf(r.GetSpace()))
		l.Spaces[id] = s
	}
	s.Row, s.Replicas, s.Created, s.Gone = r, int(r.GetReplicas()), base.Time(r.GetCreated()), r.GetGone()
	if !s.Gone {
		l.Named[s.Name] = s
	} else if l.Named[s.Name] == s {
		delete(l.Named, s.Name)
	}
	l.Closing = slices.DeleteFunc(l.Closing, func(other *Space) bool { return other == s })
	if s.Closing() {
		l.Closing = append(l.Closing, s)
	}
	return s
}

func (l *Layout) putShard(r *pb.ShardRow) (s *Shard, newer bool) {
	in := l.Spaces[base.SpaceID(r.GetSpace())]
	if in == nil {
		return nil, false
	}
	m := Marks{Pinned: r.GetPinned(), FixedStart: r.GetFixedStart(), Merged: r.GetMerged()}
	s = &Shard{Owner: in, Marks: m, Descriptor: base.Descriptor{
		Group:  base.GroupID(r.GetId()),
		Space:  in.Space,
		Span:   base.Span{Start: base.Position(r.GetStart()), End: base.Position(r.GetEnd())},
		Epoch:  base.Epoch(r.GetEpoch()),
		Config: wire.ConfigOf(r.GetConfig()),

		Generation: base.Generation(r.GetGeneration()),
	}}
	old := l.Shards[s.Group]
	l.Shards[s.Group] = s
	if !s.Merged {
		in.shards.ReplaceOrInsert(s)
	} else if listed, ok := in.shards.Get(s); ok && listed.Group == s.Group {
		in.shards.Delete(s)
	}
	return s, old == nil || s.Merged || s.Newer(old.Descriptor)
}

// UserSpaces returns users' spaces, hidden ones too, by name.
func (l *Layout) UserSpaces() []*Space {
	return slices.SortedFunc(maps.Values(l.Named), func(a, b *Space) int { return cmp.Compare(a.Name, b.Name) })
}

// UserShards yields their shards, by space name and then by position.
func (l *Layout) UserShards() iter.Seq[*Shard] {
	return func(yield func(*Shard) bool) {
		for _, in := range l.UserSpaces() {
			for s := range in.From("") {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// AllShards yields the controller's shard, once it is recorded, and then users' shards.
func (l *Layout) AllShards() iter.Seq[*Shard] {
	return func(yield func(*Shard) bool) {
		if own := l.Shards[base.ControllerGroup]; own == nil || yield(own) {
			l.UserShards()(yield)
		}
	}
}

// ShownSpaces returns the spaces that users see, by name.
func (l *Layout) ShownSpaces() []*Space { return slices.DeleteFunc(l.UserSpaces(), (*Space).Hidden) }

// Restoring returns the operation that a hidden space belongs to.
func (l *Layout) Restoring(in *Space) Operation { return l.Operations.HolderOf(0, in.ID) }

// ClosingNamed returns the closing spaces that hold a name.
func (l *Layout) ClosingNamed(name string) []*Space {
	return slices.DeleteFunc(slices.Clone(l.Closing), func(in *Space) bool { return in.Name != name })
}

// VersionOf returns the version of the layout in which a space's row last changed.
func (l *Layout) VersionOf(in *Space) uint64 { return l.versions[rowKey{spaceTable, uint64(in.ID)}] }

// ShardText names a shard in a message.
func ShardText(s *Shard) string {
	if s.Group == base.ControllerGroup {
		return "the controller"
	}
	return fmt.Sprintf("shard %d", s.Group)
}

// SpanText shows a shard's span to users.
func SpanText(s *Shard) string {
	if s.Span.End == "" {
		return BoundText(s.Space, s.Span.Start) + " to the end"
	}
	return BoundText(s.Space, s.Span.Start) + " up to " + BoundText(s.Space, s.Span.End)
}

// BoundText shows a position in a space to users.
func BoundText(in base.Space, p base.Position) string {
	if in.Hashed {
		return fmt.Sprintf("hash %016x", HashOf(p))
	}
	return words.Quote(p)
}

// HashOf returns the hash with which a position in a hashed space begins.
func HashOf(p base.Position) uint64 {
	var hash [base.HashBytes]byte
	copy(hash[:], p)
	return binary.BigEndian.Uint64(hash[:])
}
