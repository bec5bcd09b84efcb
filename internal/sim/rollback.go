package sim

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
)

// image is a copy of a node's disk, with what the oracle knew of it.
type image struct {
	fs     *vfs.MemFS
	groups map[base.GroupID]*stored
}

// takeImage copies what is durable, whether or not the node runs.
func (n *node) takeImage() image {
	return image{n.fs, n.oracle.disks[n.id]}.clone()
}

func (i image) clone() image {
	groups := map[base.GroupID]*stored{}
	for group, s := range i.groups {
		groups[group] = &stored{hard: s.hard, base: s.base, terms: slices.Clone(s.terms), state: s.state}
	}
	return image{i.fs.CrashClone(vfs.CrashCloneCfg{}), groups}
}

// putBack kills the node and replaces its disk. older says whether that takes the node back in time.
func (n *node) putBack(i image, older bool) {
	n.kill()
	i = i.clone()
	n.fs, n.oracle.disks[n.id], n.older = i.fs, i.groups, older
}

// refusedAsOlder reports whether err is the refusal of a directory that is indeed an older copy.
func (n *node) refusedAsOlder(err error) bool {
	refused := n.older && errors.Is(err, disk.ErrOlderCopy)
	if refused {
		n.reach(olderDirectoryRefused)
	}
	return refused
}

// stopAsOlder ends a process that has found that it has gone back in time. No other fault may pass for that.
func (n *node) stopAsOlder(finding *lineage.Finding) {
	if !n.older {
		n.fail("%s takes its directory for an older copy: %+v", n.name, *finding)
	}
	n.reach(olderDirectoryFound)
	n.kill()
}

// checkVoice fails if a node that has gone back in time says anything to a group.
func (n *node) checkVoice(frame wire.Frame) {
	if n.older && len(frame.Messages) > 0 {
		m := frame.Messages[0]
		n.fail("%s runs from an older copy, and sent a %s in shard %d", n.name, m.Kind, m.Group)
	}
}

// rollBack copies a node's disk, and later puts the copy back: either after a restart, or with none between.
// It needs a run whose groups can all spare a replica.
func (n *node) rollBack() {
	if !n.sturdy || n.wiped || n.life == nil {
		return
	}
	then := lineage.Moment{Node: n.id, Boot: n.life.disk.Identity().Boot, Commits: n.life.disk.Lineage().Commits}
	old := n.takeImage()
	if n.chance(0.5) {
		n.kill()
		n.start()
	}
	n.putBackOnceKnown(old, then)
}

// putBackOnceKnown waits until every peer has stored a later moment. Until then the copy cannot be told from
// a crash.
func (n *node) putBackOnceKnown(old image, then lineage.Moment) {
	ignorant := func(peer *node) bool { return peer != n && !peer.remembersAfter(then) }
	switch {
	case n.calm || n.wiped:
		return
	case slices.ContainsFunc(n.nodes, ignorant):
		n.after(n.tuning.Tick, func() { n.putBackOnceKnown(old, then) })
		return
	}
	n.say("%s gets an older copy of its disk", n.name)
	n.kill()
	newest := n.takeImage()
	n.putBack(old, true)
	n.wiped = true
	n.start()
	n.lasts(func() {
		n.kill()
		n.start()
		n.mendOlder(newest)
	})
}

func (n *node) remembersAfter(then lineage.Moment) bool {
	return n.life != nil && slices.ContainsFunc(n.life.disk.Lineage().Peers, func(m lineage.Moment) bool {
		return m.Node == then.Node && (m.Boot > then.Boot || m.Boot == then.Boot && m.Commits > then.Commits)
	})
}

// mendOlder does one of the two things that the node's error advises: it brings back the newest directory,
// or starts the node empty.
func (n *node) mendOlder(newest image) {
	mend := func() {
		if n.chance(0.5) {
			n.reach(newestDirectoryBack)
			n.putBack(newest, false)
			n.wiped = false
		} else {
			n.startOver()
		}
		n.start()
	}
	if n.calm {
		mend()
	} else {
		n.lasts(mend)
	}
}

// startOver kills the node, and gives it an empty disk.
func (n *node) startOver() {
	n.kill()
	n.id, n.fs, n.older = n.id+wipedIDStep, vfs.NewCrashableMem(), false
}
