package shardctl

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const treeDegree = 16

// layout is a node's copy of the controller's tables, indexed for look-up.
type layout struct {
	version uint64
	// journal and versions mirror the machine's tables, so that any node can serve changes.
	journal  *btree.BTreeG[journalEntry]
	versions map[rowKey]uint64

	counters counters
	balancer *pb.BalancerRow
	machines map[string]*pb.MachineRow

	nodes map[base.NodeID]*pb.NodeRow
	// members are the nodes that are not retired, by ID. The slice is replaced, never changed.
	members []*sharddpb.Node
	// former are the displaced nodes, by ID, and awaited is the row of the one that is awaited, or nil.
	former  []*sharddpb.Node
	awaited *pb.NodeRow

	spaces map[base.SpaceID]*space
	// named leaves out dropped spaces and the controller's own.
	named  map[string]*space
	shards map[base.GroupID]*shard
	// closing holds the dropped spaces that still hold their names.
	closing []*space

	operations operations
}

type journalEntry struct {
	version uint64
	encoded []byte
}

// counters are the last IDs that were given out.
type counters struct {
	space     base.SpaceID
	shard     base.GroupID
	operation base.OpID
}

type space struct {
	base.Space
	replicas int
	created  base.Time
	// gone is the proof that all its shards' replicas may be deleted.
	gone bool
	// row is nil for the controller's own space.
	row *pb.SpaceRow
	// shards is ordered by start, which no change to a shard moves. It leaves out those that
	// were merged away.
	shards *btree.BTreeG[*shard]
}

type shard struct {
	base.Descriptor
	space *space
	marks
}

// marks are what the layout knows of a shard that the shard itself does not.
type marks struct {
	// pinned says that it was moved by hand, and fixedStart that its start was set by hand.
	pinned, fixedStart bool
	// merged says that its left neighbour has absorbed it.
	merged bool
}

func (s *shard) gone() bool { return s.merged || s.space.gone }

func (s *shard) heldBy(node base.NodeID) bool {
	_, holds := s.Config.On(node)
	return holds
}

func newLayout() *layout {
	l := &layout{
		journal:    btree.NewG(treeDegree, func(a, b journalEntry) bool { return a.version < b.version }),
		versions:   map[rowKey]uint64{},
		counters:   counters{space: base.ControllerSpace, shard: base.ControllerGroup},
		machines:   map[string]*pb.MachineRow{},
		nodes:      map[base.NodeID]*pb.NodeRow{},
		spaces:     map[base.SpaceID]*space{},
		named:      map[string]*space{},
		shards:     map[base.GroupID]*shard{},
		operations: newOperations(),
	}
	l.spaces[base.ControllerSpace] = newSpace(controllerSpace())
	return l
}

func newSpace(s base.Space) *space {
	return &space{Space: s, shards: btree.NewG(treeDegree, func(a, b *shard) bool { return a.Span.Start < b.Span.Start })}
}

// advance takes the rows that lead to version, oldest first. It returns the shards that have a
// newer descriptor or are newly gone.
func (l *layout) advance(version uint64, rows []row) []*shard {
	var changed []*shard
	nodesChanged := false
	for _, r := range rows {
		l.journal.Delete(journalEntry{version: l.versions[r.key]})
		l.journal.ReplaceOrInsert(journalEntry{r.GetVersion(), r.encoded})
		l.versions[r.key] = r.GetVersion()

		switch kind := r.GetKind().(type) {
		case *pb.Row_Counters:
			last := kind.Counters
			l.counters = counters{base.SpaceID(last.GetSpace()), base.GroupID(last.GetShard()), base.OpID(last.GetOperation())}
		case *pb.Row_Node:
			l.nodes[base.NodeID(r.key.id)], nodesChanged = kind.Node, true
		case *pb.Row_Space:
			if s := l.putSpace(kind.Space); s.gone {
				changed = slices.AppendSeq(changed, s.from(""))
			}
		case *pb.Row_Operation:
			l.operations.put(operation{kind.Operation})
		case *pb.Row_Balancer:
			l.balancer = kind.Balancer
		case *pb.Row_Machine:
			l.machines[kind.Machine.GetName()] = kind.Machine
		}
	}
	// Shards go last, because the row of a dropped space is later than those of its shards.
	for _, r := range rows {
		if r.key.table == shardTable {
			if s, newer := l.putShard(r.GetShard()); newer {
				changed = append(changed, s)
			}
		}
	}
	if nodesChanged {
		l.listMembers()
	}
	l.version = version
	return changed
}

func (l *layout) listMembers() {
	l.members, l.former, l.awaited = nil, nil, nil
	for _, id := range slices.Sorted(maps.Keys(l.nodes)) {
		n := l.nodes[id]
		if !n.GetRetired() {
			l.members = append(l.members, n.GetNode())
		} else if !n.GetRemoved() {
			l.former = append(l.former, n.GetNode())
		}
		if n.GetAwaited() {
			l.awaited = n
		}
	}
}

func (l *layout) putSpace(r *pb.SpaceRow) *space {
	id := base.SpaceID(r.GetSpace().GetId())
	s := l.spaces[id]
	if s == nil {
		s = newSpace(wire.SpaceOf(r.GetSpace()))
		l.spaces[id] = s
	}
	s.row, s.replicas, s.created, s.gone = r, int(r.GetReplicas()), base.Time(r.GetCreated()), r.GetGone()
	if !s.gone {
		l.named[s.Name] = s
	} else if l.named[s.Name] == s {
		delete(l.named, s.Name)
	}
	l.closing = slices.DeleteFunc(l.closing, func(other *space) bool { return other == s })
	if s.closing() {
		l.closing = append(l.closing, s)
	}
	return s
}

func (l *layout) putShard(r *pb.ShardRow) (s *shard, newer bool) {
	in := l.spaces[base.SpaceID(r.GetSpace())]
	if in == nil {
		return nil, false
	}
	m := marks{pinned: r.GetPinned(), fixedStart: r.GetFixedStart(), merged: r.GetMerged()}
	s = &shard{space: in, marks: m, Descriptor: base.Descriptor{
		Group:  base.GroupID(r.GetId()),
		Space:  in.Space,
		Span:   base.Span{Start: base.Position(r.GetStart()), End: base.Position(r.GetEnd())},
		Epoch:  base.Epoch(r.GetEpoch()),
		Config: wire.ConfigOf(r.GetConfig()),

		Generation: base.Generation(r.GetGeneration()),
	}}
	old := l.shards[s.Group]
	l.shards[s.Group] = s
	if !s.merged {
		in.shards.ReplaceOrInsert(s)
	} else if listed, ok := in.shards.Get(s); ok && listed.Group == s.Group {
		in.shards.Delete(s)
	}
	return s, old == nil || s.merged || s.Newer(old.Descriptor)
}

// changes returns the first page of the rows after since.
func (l *layout) changes(since uint64) *pb.LayoutChanges {
	return page(since, l.version, func(yield func(uint64, []byte) bool) {
		l.journal.AscendGreaterOrEqual(journalEntry{version: since + 1}, func(e journalEntry) bool {
			return yield(e.version, e.encoded)
		})
	})
}

// member returns the node that has that name now, or nil.
func (l *layout) member(name string) *sharddpb.Node {
	if i := slices.IndexFunc(l.members, func(n *sharddpb.Node) bool { return n.GetName() == name }); i >= 0 {
		return l.members[i]
	}
	return nil
}

func (l *layout) retired(id base.NodeID) bool { return l.nodes[id].GetRetired() }

// beyondRepair reports whether so many of voters are retired that the rest are no majority.
func (l *layout) beyondRepair(voters []base.NodeID) bool {
	return !majority(voters, func(id base.NodeID) bool { return !l.retired(id) })
}

// userSpaces returns users' spaces, hidden ones too, by name.
func (l *layout) userSpaces() []*space {
	return slices.SortedFunc(maps.Values(l.named), func(a, b *space) int { return cmp.Compare(a.Name, b.Name) })
}

// userShards yields their shards, by space name and then by position.
func (l *layout) userShards() iter.Seq[*shard] {
	return func(yield func(*shard) bool) {
		for _, in := range l.userSpaces() {
			for s := range in.from("") {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// allShards yields the controller's shard, once it is recorded, and then users' shards.
func (l *layout) allShards() iter.Seq[*shard] {
	return func(yield func(*shard) bool) {
		if own := l.shards[base.ControllerGroup]; own == nil || yield(own) {
			l.userShards()(yield)
		}
	}
}

// from yields the shard that holds p, and then those after it.
func (s *space) from(p base.Position) iter.Seq[*shard] {
	return func(yield func(*shard) bool) {
		first := &shard{Descriptor: base.Descriptor{Span: base.Span{Start: p}}}
		s.shards.DescendLessOrEqual(first, func(holder *shard) bool {
			first = holder
			return false
		})
		s.shards.AscendGreaterOrEqual(first, yield)
	}
}

func idOf(node *sharddpb.Node) base.NodeID { return base.NodeID(node.GetId()) }

func nodesOf(members []base.Member) []base.NodeID {
	nodes := make([]base.NodeID, len(members))
	for i, m := range members {
		nodes[i] = m.Node
	}
	return nodes
}

func convertIDs[To, From ~uint64](from []From) []To {
	to := make([]To, len(from))
	for i, id := range from {
		to[i] = To(id)
	}
	return to
}

// versionOf returns the version of the layout in which a space's row last changed.
func (l *layout) versionOf(in *space) uint64 { return l.versions[rowKey{spaceTable, uint64(in.ID)}] }

// rightNeighbour returns the shard that starts where s ends. s must not be the last of its space.
func (s *shard) rightNeighbour() *shard {
	right, _ := s.space.shards.Get(&shard{Descriptor: base.Descriptor{Span: base.Span{Start: s.Span.End}}})
	return right
}

// shardCount returns how many shards cover the space.
func (s *space) shardCount() int { return s.shards.Len() }
