package sim

import (
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// standInIDStep is what a node's ID differs by when it runs on a wrong directory.
const standInIDStep = 2 * wipedIDStep

// dataDir is a data directory, and the name under which a node is started on it.
type dataDir struct {
	name string
	id   base.NodeID
	fs   *vfs.MemFS
}

// mistakes is what people have done wrong in a run: nodes started on wrong directories, or under
// others' names. What a wrong directory was given is lost when it is put away, so a run that has
// mistakes loses no other disk.
type mistakes struct {
	// victims are the nodes whose names have been used by another directory.
	victims []*node
	active  bool
	// wrong is the directory on which the only victim ran. It has the right name, and may be mounted again.
	wrong *dataDir
	// changed has the names that the operator has asked to drain, remove or replace.
	changed []string
}

// emptyDir returns a new directory for n's computer.
func (n *node) emptyDir(name string) dataDir {
	return dataDir{name: name, id: base.NodeID(n.place+1) + standInIDStep, fs: vfs.NewCrashableMem()}
}

// mount restarts n on another directory, and returns the one that it had.
func (n *node) mount(dir dataDir) dataDir {
	n.kill()
	n.say("%s is given the directory of %s (%d)", n.name, dir.name, dir.id)
	had := dataDir{n.name, n.id, n.fs}
	n.name, n.id, n.fs = dir.name, dir.id, dir.fs
	n.start()
	return had
}

// allowsChange keeps the operator off the victims' names. A request could reach either directory, and
// a cluster that was told to do without the real one is not expected to end at full strength.
func (m *mistakes) allowsChange(name string) bool {
	if slices.ContainsFunc(m.victims, func(n *node) bool { return n.address == name }) {
		return false
	}
	m.changed = append(m.changed, name)
	return true
}

// beginMistake reports whether a run's first mistake can be made with n's name, and notes it if so.
func (n *node) beginMistake() bool {
	if !n.sturdy || n.wiped || slices.Contains(n.mistakes.changed, n.name) {
		return false
	}
	n.wiped, n.mistakes.victims = true, []*node{n}
	return true
}

// lastsFor has a mistake put right after d, or when the storm ends.
func (w *world) lastsFor(d time.Duration, end func()) {
	w.mistakes.active = true
	c := &cure{func() {
		w.mistakes.active = false
		end()
	}}
	w.cures = append(w.cures, c)
	w.after(d, c.apply)
}

// missMount starts a node on an empty directory, or again on the one that it once had by mistake, and
// later on its own.
func (n *node) missMount() {
	m := &n.mistakes
	if m.wrong != nil && !m.active {
		n = m.victims[0]
		n.reach(wrongDirectoryMounted)
	} else if n.beginMistake() {
		m.wrong = new(n.emptyDir(n.name))
	} else {
		return
	}
	own := n.mount(*m.wrong)
	n.lastsFor(n.about(n.tuning.Balancing.RepairAfter), func() { *m.wrong = n.mount(own) })
}

// missMounts starts many nodes on empty directories, one soon after another. All are put right within
// the time for which the cluster promises to depend on none of them.
func (n *node) missMounts() {
	if !n.beginMistake() {
		return
	}
	m, span := &n.mistakes, n.tuning.Balancing.RepairAfter*8/10
	for _, other := range n.nodes {
		if other != n && !slices.Contains(m.changed, other.name) && n.chance(0.5) {
			m.victims = append(m.victims, other)
		}
	}
	own := make([]*dataDir, len(m.victims))
	for i, victim := range m.victims {
		n.after(span*time.Duration(i)/time.Duration(len(m.victims)), func() {
			if m.active {
				own[i] = new(victim.mount(victim.emptyDir(victim.name)))
			}
		})
	}
	n.lastsFor(span, func() {
		for i, victim := range m.victims {
			if own[i] != nil {
				victim.mount(*own[i])
			}
		}
	})
}

// startNamesake has another computer run an empty node under n's name, while n is restarted.
func (n *node) startNamesake() {
	other := pick(n.rand, n.nodes...)
	if other == n || !n.beginMistake() {
		return
	}
	repairAfter := n.tuning.Balancing.RepairAfter
	own := other.mount(other.emptyDir(n.name))
	n.kill()
	n.after(n.about(repairAfter), n.start)
	n.lastsFor(n.about(2*repairAfter), func() {
		other.mount(own)
		n.start()
	})
}

// isMember reports whether the controller lists n, on the directory that it has now.
func (n *node) isMember() bool {
	c := n.operator.leader()
	return c != nil && slices.ContainsFunc(c.Nodes(), func(m *sharddpb.Node) bool { return m.GetId() == uint64(n.id) })
}

// finishMistakes checks that every victim comes back as a member, with no operator's help.
func (w *world) finishMistakes() {
	for _, n := range w.mistakes.victims {
		w.within("make "+n.name+" a member again", n.isMember)
	}
}
