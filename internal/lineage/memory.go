package lineage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// maxMoments bounds what is remembered of one node.
const maxMoments = 16

// memory is what a node remembers of its peers. Each has one moment, and more while later starts are known
// only from third nodes, in order of boot. Each stays until the peer says that it has passed it, since any
// other may be that of an older copy.
type memory struct {
	byNode map[base.NodeID][]Moment
	// changed is set if the disk lacks any of it, and newStart if what the disk lacks is a start.
	changed, newStart bool
}

func newMemory(stored []Moment) memory {
	m := memory{byNode: map[base.NodeID][]Moment{}}
	for _, moment := range stored {
		m.byNode[moment.Node] = append(m.byNode[moment.Node], moment)
	}
	return m
}

// all returns a copy of every moment, in order of node.
func (m *memory) all() []Moment {
	var all []Moment
	for _, node := range slices.Sorted(maps.Keys(m.byNode)) {
		all = append(all, m.byNode[node]...)
	}
	return all
}

// advance notes how far a start has come, and reports whether that start is remembered at all.
func (m *memory) advance(to Moment) bool {
	known := m.byNode[to.Node]
	i := slices.IndexFunc(known, func(k Moment) bool { return k.Token == to.Token })
	if i >= 0 && to.Commits > known[i].Commits {
		known[i], m.changed = to, true
	}
	return i >= 0
}

// overhear takes a moment from a third node. With no room left it keeps the earliest starts, since the first
// that a copy lacks is the proof against it, and the very latest.
func (m *memory) overhear(heard Moment) {
	known := m.byNode[heard.Node]
	if m.advance(heard) || len(known) > 0 && heard.Boot <= known[0].Boot {
		return
	}
	// No two starts compare equal, so the same ones are kept in whatever order they are heard.
	i, _ := slices.BinarySearchFunc(known, heard, func(a, b Moment) int {
		return cmp.Or(cmp.Compare(a.Boot, b.Boot), cmp.Compare(a.Token, b.Token))
	})
	const spare = maxMoments - 1
	if len(known) >= maxMoments && i == spare {
		return
	}
	known = slices.Insert(known, i, heard)
	if len(known) > maxMoments {
		known = slices.Delete(known, spare, spare+1)
	}
	m.byNode[heard.Node] = known
	m.changed, m.newStart = true, true
}

// replace puts a node's present start in the place of all that is remembered of it. It does nothing, and
// reports false, unless the node has passed all of that.
func (m *memory) replace(now Moment, passed []Moment) bool {
	known := m.byNode[now.Node]
	for _, k := range known {
		if k.Token != now.Token && !slices.ContainsFunc(passed, func(p Moment) bool { return p.covers(k) }) {
			return false
		}
	}
	if !m.advance(now) || len(known) > 1 {
		m.byNode[now.Node] = []Moment{now}
		m.changed, m.newStart = true, true
	}
	return true
}

// unsettled reports whether a node has yet to answer for a start that a third node has told of.
func (m *memory) unsettled(node base.NodeID) bool { return len(m.byNode[node]) > 1 }

func (m *memory) forget(node base.NodeID) {
	if m.byNode[node] != nil {
		delete(m.byNode, node)
		m.changed = true
	}
}
