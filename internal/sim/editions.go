package sim

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/machine"
)

// edition is how a build of the tally machine stores its values, whatever its version.
type edition uint8

const (
	usual edition = iota
	// wider has one more member in a struct, and mixes freely with usual.
	wider
	// renamed keeps the count under another name, so it would read every count as zero.
	renamed
)

// opSign rewrites a key's card, and returns the card as its edition then finds it.
const opSign = "sign"

// card is a stored struct, and widerCard the same as the wider edition has it.
type (
	card      struct{ Signatures int }
	widerCard struct{ Signatures, ByWider int }
)

// register adds what the editions differ in, and returns the value that holds the count.
func (e edition) register(m *machine.Machine) *machine.Value[int] {
	if e == wider {
		addCard(m, func(c widerCard) widerCard { return widerCard{c.Signatures + 1, c.ByWider + 1} })
	} else {
		addCard(m, func(c card) card { return card{c.Signatures + 1} })
	}
	if e == renamed {
		return machine.NewValue[int](m, "total")
	}
	return machine.NewValue[int](m, "count")
}

func addCard[C any](m *machine.Machine, sign func(C) C) {
	stored := machine.NewValue[C](m, "card")
	machine.NewCommand(m, opSign, func(tx *machine.Tx, _ struct{}) (C, error) {
		stored.Set(tx, sign(stored.Get(tx)))
		return stored.Get(tx), nil
	})
}

// reissue gives nodes another edition, all at once, and restarts those that are running.
func (w *world) reissue(e edition, nodes ...*node) {
	var running []*node
	for _, n := range nodes {
		w.say("%s gets edition %d", n.name, e)
		if n.life != nil {
			running = append(running, n)
		}
		n.kill()
		n.edition = e
	}
	for _, n := range running {
		n.start()
	}
}

// startEditions has some runs mix the editions that may be mixed.
func (w *world) startEditions() {
	if w.chance(0.25) {
		w.mixEditions()
	}
}

func (w *world) mixEditions() {
	w.after(w.about(w.storm/5), func() {
		if !w.calm {
			w.reissue(pick(w.rand, usual, wider, wider), pick(w.rand, w.nodes...))
			w.mixEditions()
		}
	})
}

// tryRenaming gives some or all of the nodes the renamed edition for a while, under calls, and then takes it back.
// It waits for a time when every key's shard has stored something, since until then any edition is as good as another.
func (w *world) tryRenaming() {
	if !w.chance(0.2) || slices.ContainsFunc(w.nodes, (*node).storesUnrecordedShard) {
		return
	}
	nodes := w.nodes[:1+w.rand.IntN(len(w.nodes))]
	w.reissue(renamed, nodes...)
	probed := w.probeKeys()
	w.runUntil(time.Duration(2+w.rand.IntN(4))*w.electionTimeout(), func() bool { return false })
	w.reissue(usual, nodes...)
	w.within("write and read every key with the right build", probed)
	w.operator.expectRest()
}

// storesUnrecordedShard reports whether the node has a replica that has yet to record the usual edition, or is
// blank and would be written to.
func (n *node) storesUnrecordedShard() bool {
	build := newMachines(&n.oracle)[machineName]
	build.SetVersion(n.build)
	for group := base.ControllerGroup + 1; group <= n.oracle.lastGroup; group++ {
		state := n.oracle.stored(n.id, group).state
		if state.Group != 0 && !state.Schema.Covers(build.Schema()) {
			return true
		}
		for i := range n.keys {
			if state.Blank && state.Span.Contains(state.Space.Position(keyName(i))) {
				return true
			}
		}
	}
	return false
}

// checkEdition fails if a node is about to evaluate with a schema that its shard has not recorded, or to run the
// renamed edition in a shard that has stored keys of another.
func (n *node) checkEdition(j job.Job) {
	run, ok := j.(*job.Run)
	if !ok || run.Group == base.ControllerGroup || run.Evaluation == nil && len(run.Reads) == 0 {
		return
	}
	m := run.Shard.Meta()
	if run.Evaluation == nil && (n.edition != renamed || m.StoredSchema() == "") {
		return
	}
	if !m.Schema.Covers(n.life.machines[m.Space.Machine].Schema()) {
		n.fail("%s runs handlers of edition %d in shard %d, which has not recorded it", n.name, n.edition, m.Group)
	}
	if n.edition == renamed && m.Space.Name == spaceName && !m.Blank {
		n.fail("%s runs the renamed edition in shard %d", n.name, m.Group)
	}
}
