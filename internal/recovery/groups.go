package recovery

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// replica is a copy that has state, and the survivor that holds it.
type replica struct {
	*pb.Copy
	holder *pb.Inventory
	stored base.Descriptor
}

// reach is all that the replica holds once it has applied its tail.
func (r *replica) reach() base.Span {
	return base.Span{Start: r.stored.Span.Start, End: base.Position(r.GetReach())}
}

// doubts counts the verdicts that stand against the replica's state.
func (r *replica) doubts() int {
	if r.GetState().GetDivergence() != nil {
		return 1
	}
	return 0
}

// group is what is left of one Raft group.
type group struct {
	// replicas has the most up-to-date log first.
	replicas []*replica
	// newest is the newest descriptor that any of them has stored. Unlike a tail, it is committed.
	newest base.Descriptor
	// whole says that the first replica has every entry that the group ever committed.
	whole bool
}

// gather sorts the survivors' copies into their groups.
func gather(survivors []*pb.Inventory) map[base.GroupID]*group {
	groups := map[base.GroupID]*group{}
	for _, holder := range survivors {
		for _, c := range holder.GetCopies() {
			if c.GetState() == nil {
				continue
			}
			r := &replica{c, holder, wire.DescriptorOf(c.GetState().GetShard())}
			g := cmp.Or(groups[r.stored.Group], &group{newest: r.stored})
			g.replicas, groups[r.stored.Group] = append(g.replicas, r), g
			if r.stored.Newer(g.newest) {
				g.newest = r.stored
			}
		}
	}
	for _, g := range groups { // unordered: each is settled by itself
		slices.SortStableFunc(g.replicas, func(a, b *replica) int {
			return cmp.Or(cmp.Compare(b.GetLastTerm(), a.GetLastTerm()), cmp.Compare(b.GetLastIndex(), a.GetLastIndex()), a.doubts()-b.doubts())
		})
		g.whole = g.keptMajority(survivors)
	}
	return groups
}

// keptMajority reports whether nothing can have committed without a survivor's replica. Only one
// configuration is ever uncommitted, so the last two in the best log are all that could decide.
func (g *group) keptMajority(survivors []*pb.Inventory) bool {
	configs := []base.Config{g.newest.Config}
	for _, config := range g.replicas[0].GetConfigs() {
		if base.Index(config.GetIndex()) > g.newest.Config.Index {
			configs = append(configs, wire.ConfigOf(config))
		}
	}
	majority := func(voters []base.Member) bool {
		left := 0
		for _, m := range voters {
			// A replica that has been deleted took part in decisions that it no longer shows.
			if s := find(survivors, m.Node); s != nil && s.GetTombstones()[uint64(g.newest.Group)] <= uint64(m.Replica) {
				left++
			}
		}
		return 2*left > len(voters)
	}
	return !slices.ContainsFunc(configs[max(0, len(configs)-2):], func(c base.Config) bool {
		return !majority(c.Voters) || c.Joint() && !majority(c.Outgoing)
	})
}

// steady reports whether the group can go on as it is. One that has a split or a merge ahead of any
// replica cannot, since that would reach into shards that the recovery replaces. Nor can one that waits
// for a restore to open it.
func (g *group) steady() bool {
	return g.whole && !slices.ContainsFunc(g.replicas, func(r *replica) bool {
		return r.stored.Epoch != g.newest.Epoch || r.GetReshaping() || r.GetState().GetMerging() != nil || r.GetState().GetLoading() != nil
	})
}

// best returns the most up-to-date replica that reaches a position, or nil.
func (g *group) best(p base.Position) *replica {
	if i := slices.IndexFunc(g.replicas, func(r *replica) bool { return r.reach().Contains(p) }); i >= 0 {
		return g.replicas[i]
	}
	return nil
}

func idOf(survivor *pb.Inventory) base.NodeID { return base.NodeID(survivor.GetNode().GetId()) }

func find(survivors []*pb.Inventory, id base.NodeID) *pb.Inventory {
	if i := slices.IndexFunc(survivors, func(s *pb.Inventory) bool { return idOf(s) == id }); i >= 0 {
		return survivors[i]
	}
	return nil
}
