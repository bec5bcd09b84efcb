package recovery

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// roll is every node that any survivor knows of, and which of them answer.
type roll struct {
	known map[base.NodeID]*sharddpb.Node
	// survivors is in order of ID.
	survivors []*pb.Inventory
	// banned nodes were given up by this recovery or an earlier one.
	banned map[base.NodeID]bool
	// Nodes that were removed have left the cluster, so nobody need name them. Nor need those that lost
	// their names, unless they are still voting in some survivor's shard: their disks may only be unmounted.
	removed, retired, voting map[base.NodeID]bool
}

// callRoll surveys the nodes that first knows of, then those that they know of, and so on.
func callRoll(first *pb.Inventory, nodes Nodes) (*roll, error) {
	r := &roll{known: map[base.NodeID]*sharddpb.Node{}, banned: map[base.NodeID]bool{}}
	r.removed, r.retired, r.voting = map[base.NodeID]bool{}, map[base.NodeID]bool{}, map[base.NodeID]bool{}
	asked := map[base.NodeID]map[string]bool{}
	for news := []*pb.Inventory{first}; len(news) > 0; {
		var heardOf, next []*sharddpb.Node
		for _, s := range news {
			more, err := r.take(s)
			if err != nil {
				return nil, err
			}
			heardOf = append(heardOf, more...)
		}
		// Some addresses may be out of date, so a node is tried at each.
		for _, node := range heardOf {
			id, address := base.NodeID(node.GetId()), node.GetAddress()
			if address == "" || asked[id][address] || r.banned[id] || find(r.survivors, id) != nil {
				continue
			}
			if asked[id] == nil {
				asked[id] = map[string]bool{}
			}
			asked[id][address], next = true, append(next, node)
		}
		var err error
		news, err = nodes.Survey(next)
		if err != nil {
			return nil, err
		}
	}
	r.survivors = slices.DeleteFunc(r.survivors, func(s *pb.Inventory) bool { return r.banned[idOf(s)] })
	if find(r.survivors, idOf(first)) == nil {
		return nil, refusal.New(refusal.Conflict, "node %s has itself been given up as lost: ask a survivor", first.GetNode().GetName())
	}
	slices.SortFunc(r.survivors, func(a, b *pb.Inventory) int { return cmp.Compare(idOf(a), idOf(b)) })
	return r, nil
}

// take adds a survivor, and returns the nodes that it knows of.
func (r *roll) take(s *pb.Inventory) ([]*sharddpb.Node, error) {
	if find(r.survivors, idOf(s)) != nil {
		return nil, nil
	}
	r.survivors, r.known[idOf(s)] = append(r.survivors, s), s.GetNode()
	own := []*pb.Inventory{s}
	groups := gather(own)
	l, err := latestLayout(own, groups[base.ControllerGroup])
	if err != nil {
		return nil, err
	}
	heardOf := slices.Clone(s.GetPeers())
	for _, id := range slices.Sorted(maps.Keys(l.nodes)) {
		heardOf, r.retired[id] = append(heardOf, l.nodes[id].GetNode()), r.retired[id] || l.nodes[id].GetRetired()
		r.removed[id] = r.removed[id] || l.nodes[id].GetRemoved()
	}
	for _, id := range s.GetStanding().GetBanned() {
		heardOf, r.banned[base.NodeID(id)] = append(heardOf, &sharddpb.Node{Id: id}), true
	}
	for _, c := range s.GetCopies() {
		for _, config := range append([]*sharddpb.Config{c.GetState().GetShard().GetConfig()}, c.GetConfigs()...) {
			for _, m := range wire.ConfigOf(config).Members() {
				r.meet(&sharddpb.Node{Id: uint64(m.Node)})
				r.voting[m.Node] = true
			}
		}
	}
	for _, node := range heardOf {
		r.meet(node)
	}
	return heardOf, nil
}

func (r *roll) meet(node *sharddpb.Node) {
	id := base.NodeID(node.GetId())
	if old := r.known[id]; old.GetName() == "" {
		r.known[id] = &sharddpb.Node{Id: node.GetId(), Name: node.GetName(), Address: cmp.Or(old.GetAddress(), node.GetAddress())}
	}
}

// absent returns the nodes that did not answer, in order of ID.
func (r *roll) absent() (nodes []*sharddpb.Node) {
	for _, id := range slices.Sorted(maps.Keys(r.known)) {
		if find(r.survivors, id) == nil {
			nodes = append(nodes, r.known[id])
		}
	}
	return nodes
}

// check refuses names that are not just those of the absent nodes. It returns the nodes that they
// name. A node that was wiped is absent, though a new one may answer to its name.
func (r *roll) check(names []string, last *pb.RecoveryPlan) (map[base.NodeID]bool, error) {
	named, absent := map[base.NodeID]bool{}, r.absent()
	var living []*sharddpb.Node
	for _, s := range r.survivors {
		living = append(living, s.GetNode())
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		is := func(node *sharddpb.Node) bool {
			return name != "" && (name == node.GetName() || name == node.GetAddress() || name == strconv.FormatUint(node.GetId(), 10))
		}
		// A name that a node has taken since the last recovery no longer means the one that was lost.
		retaken := slices.ContainsFunc(living, func(node *sharddpb.Node) bool {
			return is(node) && !slices.Contains(last.GetSurvivors(), node.GetId())
		})
		found := false
		for _, node := range absent {
			if is(node) && (!retaken || !slices.Contains(last.GetBanned(), node.GetId())) {
				named[base.NodeID(node.GetId())], found = true, true
			}
		}
		switch {
		case found:
		case slices.ContainsFunc(living, is):
			return nil, refusal.New(refusal.Conflict, "node %s is alive: name only nodes that are lost for good", name)
		default:
			return nil, refusal.New(refusal.NotFound, "no survivor knows of a node %.128q: those that answer are %s, and those that do not are %s", name, list(living), list(absent))
		}
	}
	missing := slices.DeleteFunc(absent, func(node *sharddpb.Node) bool {
		id := base.NodeID(node.GetId())
		return named[id] || r.banned[id] || r.removed[id] || r.retired[id] && !r.voting[id]
	})
	if len(missing) > 0 {
		return nil, refusal.New(refusal.Conflict, "every survivor must take part, and these cannot be reached: %s. Start them, or add them to --lost", list(missing))
	}
	return named, nil
}

// nameOf returns the best of the words that check takes for a node.
func nameOf(node *sharddpb.Node) string {
	return cmp.Or(node.GetName(), node.GetAddress(), strconv.FormatUint(node.GetId(), 10))
}

func list(nodes []*sharddpb.Node) string {
	var names []string
	for _, node := range nodes {
		names = append(names, nameOf(node))
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "none")
}
