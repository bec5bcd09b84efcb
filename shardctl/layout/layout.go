package layout

import (
	"fmt"
	"slices"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

const treeDegree = 16

// Layout is a node's copy of the controller's tables, indexed for look-up. Only Advance changes it. Other
// packages read its fields, and make their changes in a Draft.
type Layout struct {
	Version uint64
	// journal and versions mirror the machine's tables, so that any node can serve changes.
	journal  *btree.BTreeG[journalEntry]
	versions map[rowKey]uint64

	Counters Counters
	Balancer *pb.BalancerRow
	machines map[string]*pb.MachineRow

	Nodes map[base.NodeID]*pb.NodeRow
	// Members are the nodes that are not retired, by ID. The slice is replaced, never changed.
	Members []*sharddpb.Node
	// Former are the displaced nodes, by ID, and Awaited is the row of the one that is awaited, or nil.
	Former  []*sharddpb.Node
	Awaited *pb.NodeRow

	Spaces map[base.SpaceID]*Space
	// Named leaves out dropped spaces and the controller's own.
	Named  map[string]*Space
	Shards map[base.GroupID]*Shard
	// Closing holds the dropped spaces that still hold their names.
	Closing []*Space

	Operations Operations
	// Bars are the calls that have been suspected of harming a node, by slot.
	Bars []*pb.BarRow
}

type journalEntry struct {
	version uint64
	encoded []byte
}

// Counters are the last IDs that were given out.
type Counters struct {
	Space     base.SpaceID
	Shard     base.GroupID
	Operation base.OpID
}

// New returns the layout at version zero, which has no rows.
func New() *Layout {
	l := &Layout{
		journal:    btree.NewG(treeDegree, func(a, b journalEntry) bool { return a.version < b.version }),
		versions:   map[rowKey]uint64{},
		Counters:   Counters{Space: base.ControllerSpace, Shard: base.ControllerGroup},
		machines:   map[string]*pb.MachineRow{},
		Nodes:      map[base.NodeID]*pb.NodeRow{},
		Spaces:     map[base.SpaceID]*Space{},
		Named:      map[string]*Space{},
		Shards:     map[base.GroupID]*Shard{},
		Operations: newOperations(),
	}
	l.Spaces[base.ControllerSpace] = newSpace(ControllerSpace())
	return l
}

// Advance takes the rows that lead to version, oldest first. It returns the shards that have a
// newer descriptor or are newly gone.
func (l *Layout) Advance(version uint64, rows []Row) []*Shard {
	if version <= l.Version {
		panic(fmt.Sprintf("layout: a copy at version %d was to advance to version %d", l.Version, version))
	}
	var changed []*Shard
	nodesChanged := false
	for _, r := range rows {
		l.journal.Delete(journalEntry{version: l.versions[r.key]})
		l.journal.ReplaceOrInsert(journalEntry{r.GetVersion(), r.encoded})
		l.versions[r.key] = r.GetVersion()

		switch kind := r.GetKind().(type) {
		case *pb.Row_Counters:
			last := kind.Counters
			l.Counters = Counters{base.SpaceID(last.GetSpace()), base.GroupID(last.GetShard()),
				base.OpID(last.GetOperation())}
		case *pb.Row_Node:
			l.Nodes[base.NodeID(r.key.id)], nodesChanged = kind.Node, true
		case *pb.Row_Space:
			if s := l.putSpace(kind.Space); s.Gone {
				changed = slices.AppendSeq(changed, s.From(""))
			}
		case *pb.Row_Operation:
			l.Operations.put(Operation{kind.Operation})
		case *pb.Row_Balancer:
			l.Balancer = kind.Balancer
		case *pb.Row_Bar:
			l.putBar(kind.Bar)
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
	l.Version = version
	return changed
}

// Changes returns the first page of the rows after since.
func (l *Layout) Changes(since uint64) *pb.LayoutChanges {
	return page(since, l.Version, func(yield func(uint64, []byte) bool) {
		l.journal.AscendGreaterOrEqual(journalEntry{version: since + 1}, func(e journalEntry) bool {
			return yield(e.version, e.encoded)
		})
	})
}
