// Package serial checks that transactions and plain calls are strictly serializable together: that they could have run
// one at a time, in an order that agrees with what each saw and with when each ran.
//
// It needs every key to count its writes and to remember its last writer. What an operation saw then places it among the
// key's writers, and the history is serializable if those orders and real time make no circle.
package serial

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"
)

// ID names an operation, and is never zero. Each run of a transaction's function is an operation of its own.
type ID int64

// Outcome is what an operation's caller was told.
type Outcome uint8

// An operation has an unknown outcome until its caller is told another.
const (
	Unknown Outcome = iota
	Applied
	NotApplied
)

// Access is what an operation found in one key, before any write of its own there.
type Access struct {
	Key string
	// Version counts the writers so far, of which Writer was the last.
	Version int
	Writer  ID
	Wrote   bool
}

// Op is a plain call or one run of a transaction. It has at most one access for each key.
type Op struct {
	ID         ID
	Start, End time.Duration
	Outcome    Outcome
	Accesses   []Access
}

// Check returns the first fault that it finds in a history.
func Check(history []*Op) error {
	applied, err := tookEffect(history)
	if err != nil {
		return err
	}
	g := &graph{ops: applied, edges: make([][]int, len(applied))}
	if err := g.orderByKeys(); err != nil {
		return err
	}
	g.orderByTime()
	return g.findCircle()
}

// tookEffect returns the operations that were acknowledged, and those whose writes any of them saw.
func tookEffect(history []*Op) ([]*Op, error) {
	byID, included := map[ID]*Op{}, map[ID]bool{}
	var applied []*Op
	for _, op := range history {
		byID[op.ID] = op
		if op.Outcome == Applied {
			applied, included[op.ID] = append(applied, op), true
		}
	}
	for i := 0; i < len(applied); i++ {
		for _, a := range applied[i].Accesses {
			switch writer := byID[a.Writer]; {
			case a.Writer == 0 || included[a.Writer]:
			case writer == nil || writer.Outcome == NotApplied:
				return nil, fmt.Errorf("operation %d saw in key %q a write of operation %d, which was not applied", applied[i].ID, a.Key, a.Writer)
			default:
				applied, included[writer.ID] = append(applied, writer), true
			}
		}
	}
	return applied, nil
}

// graph has an edge from each operation to those that must follow it. The nodes after the operations are moments.
type graph struct {
	ops   []*Op
	edges [][]int
}

func (g *graph) precedes(a, b int) {
	if a != b {
		g.edges[a] = append(g.edges[a], b)
	}
}

// version is one state of a key. The writer of the first, and of one that nobody has named, is -1.
type version struct {
	writer  int
	readers []int
}

func (g *graph) orderByKeys() error {
	index := map[ID]int{0: -1}
	for i, op := range g.ops {
		index[op.ID] = i
	}
	keys := map[string]map[int]*version{}
	written := func(key string, number, writer int) (*version, error) {
		if keys[key] == nil {
			keys[key] = map[int]*version{}
		}
		v := keys[key][number]
		if v == nil {
			v = &version{writer: writer}
			keys[key][number] = v
		}
		if v.writer != writer || (writer < 0) != (number == 0) {
			return nil, fmt.Errorf("write %d of key %q has two writers, or none: %s and %s", number, key, g.describe(v.writer), g.describe(writer))
		}
		return v, nil
	}
	for i, op := range g.ops {
		for _, a := range op.Accesses {
			seen, err := written(a.Key, a.Version, index[a.Writer])
			if err == nil && a.Wrote {
				_, err = written(a.Key, a.Version+1, i)
			}
			if err != nil {
				return err
			}
			seen.readers = append(seen.readers, i)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if err := g.orderVersions(key, keys[key]); err != nil {
			return err
		}
	}
	return nil
}

// orderVersions puts each writer before those who saw its write, and them before the next writer.
func (g *graph) orderVersions(key string, versions map[int]*version) error {
	var before []int
	wrote := map[int]bool{}
	for _, number := range slices.Sorted(maps.Keys(versions)) {
		v := versions[number]
		if v.writer < 0 {
			before = v.readers
			continue
		}
		if wrote[v.writer] {
			return fmt.Errorf("%s was applied to key %q twice", g.describe(v.writer), key)
		}
		wrote[v.writer] = true
		for _, earlier := range before {
			g.precedes(earlier, v.writer)
		}
		for _, reader := range v.readers {
			g.precedes(v.writer, reader)
		}
		before = append(v.readers, v.writer)
	}
	return nil
}

// orderByTime puts each acknowledged operation before all that began after it, by way of a chain of moments.
func (g *graph) orderByTime() {
	var ended []int
	for i, op := range g.ops {
		if op.Outcome == Applied {
			ended = append(ended, i)
		}
	}
	slices.SortStableFunc(ended, func(a, b int) int { return cmp.Compare(g.ops[a].End, g.ops[b].End) })
	first := len(g.ops)
	g.edges = append(g.edges, make([][]int, len(ended))...)
	for moment, i := range ended {
		g.precedes(i, first+moment)
		if moment > 0 {
			g.precedes(first+moment-1, first+moment)
		}
	}
	for i, op := range g.ops {
		if before := sort.Search(len(ended), func(j int) bool { return g.ops[ended[j]].End >= op.Start }); before > 0 {
			g.precedes(first+before-1, i)
		}
	}
}

// findCircle takes away the nodes that nothing precedes, until none is left or all that are left lie on or behind a circle.
func (g *graph) findCircle() error {
	preceding := make([]int, len(g.edges))
	for _, followers := range g.edges {
		for _, next := range followers {
			preceding[next]++
		}
	}
	var free []int
	for node, count := range preceding {
		if count == 0 {
			free = append(free, node)
		}
	}
	for ; len(free) > 0; free = free[1:] {
		for _, next := range g.edges[free[0]] {
			preceding[next]--
			if preceding[next] == 0 {
				free = append(free, next)
			}
		}
	}
	if stuck := slices.IndexFunc(preceding, func(count int) bool { return count > 0 }); stuck >= 0 {
		return fmt.Errorf("no order of operations fits: each of these must follow the next, and the last the first: %q", g.circleBehind(stuck, preceding))
	}
	return nil
}

// circleBehind walks back from a node that is left, until it comes to one for the second time.
func (g *graph) circleBehind(node int, preceding []int) (circle []string) {
	previous := map[int]int{}
	for from, followers := range g.edges {
		for _, to := range followers {
			if preceding[from] > 0 {
				previous[to] = from
			}
		}
	}
	for seen := map[int]bool{}; !seen[node]; node = previous[node] {
		seen[node] = true
	}
	for at, first := node, true; first || at != node; at, first = previous[at], false {
		if at < len(g.ops) {
			circle = append(circle, g.describe(at))
		}
	}
	return circle
}

func (g *graph) describe(node int) string {
	if node < 0 {
		return "nobody"
	}
	return fmt.Sprintf("operation %+v", *g.ops[node])
}
