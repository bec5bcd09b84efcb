package sim

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/shardctl/layout"
)

// formats follows a cluster that was founded by the last release. The operator gives its nodes the new
// one, takes some back, and holds or raises the cluster version whenever it likes.
type formats struct {
	// raised is set once any node's layout has shown the newest version.
	raised bool
}

// runRelease gives the node a build with another cluster version, and restarts it if it is running.
func (n *node) runRelease(format base.ClusterVersion) {
	if format == n.newestFormat {
		return
	}
	n.say("%s gets cluster version %d", n.name, format)
	running := n.life != nil
	n.kill()
	n.newestFormat = format
	if running {
		n.start()
	}
}

func (w *world) startRelease() {
	if w.firstFormat != base.ClusterV1 {
		return
	}
	w.cures = append(w.cures, &cure{func() {
		for _, n := range w.nodes {
			n.runRelease(base.NewestClusterVersion)
		}
	}})
	w.advanceRelease()
}

func (w *world) advanceRelease() {
	w.after(w.about(w.storm/time.Duration(2*len(w.nodes)+8)), func() {
		if w.calm {
			return
		}
		old := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.newestFormat == base.NewestClusterVersion })
		switch roll := w.rand.IntN(10); {
		case roll == 0:
			w.reach(nodeWentBack)
			n := pick(w.rand, w.nodes...)
			n.runRelease(base.ClusterV1)
			w.lasts(func() { n.runRelease(base.NewestClusterVersion) })
		case roll == 1:
			w.askForClusterUpgrade(true, func(*sharddpb.Operation) { w.reach(clusterVersionHeld) })
		case roll == 2 || len(old) == 0 && roll < 6:
			w.askForClusterUpgrade(false, nil)
		case len(old) > 0:
			pick(w.rand, old...).runRelease(base.NewestClusterVersion)
		}
		w.advanceRelease()
	})
}

func (w *world) askForClusterUpgrade(hold bool, then func(*sharddpb.Operation)) {
	w.operator.ask(func(c *shardctl.Controller, id []byte, reply shardctl.Reply) {
		c.Upgrade(&sharddpb.UpgradeRequest{RequestId: id, Cluster: true, Hold: hold}, reply)
	}, then)
}

// finishRelease raises the cluster version, and waits until every shard has followed.
func (w *world) finishRelease() {
	if w.firstFormat != base.ClusterV1 {
		return
	}
	var asked time.Duration
	w.within("raise the cluster version", func() bool {
		if !w.formats.raised && w.now-asked > w.electionTimeout() {
			asked = w.now
			w.askForClusterUpgrade(false, nil)
		}
		return w.formats.raised && !w.storesFormat(base.ClusterV1)
	})
}

// storesFormat reports whether any replica that belongs to its shard is stored in a format.
func (w *world) storesFormat(format base.ClusterVersion) bool {
	for _, n := range w.nodes {
		for group := range w.oracle.lastGroup {
			state := w.oracle.stored(n.id, group+1).state
			if state.Group == 0 || state.Format != format || n.life == nil {
				continue
			}
			if recorded, gone, _ := n.life.host.Controller().Shard(state.Group); !gone && slices.ContainsFunc(recorded.Config.Voters, func(m base.Member) bool { return m.Node == n.id }) {
				return true
			}
		}
	}
	return false
}

// noteClusterVersion checks, when the version first rises, that every member had announced it.
func (w *world) noteClusterVersion(c *shardctl.Controller) {
	if w.formats.raised || c.ClusterVersion() < base.NewestClusterVersion {
		return
	}
	w.formats.raised = true
	if w.firstFormat == base.ClusterV1 && !w.calm {
		w.reach(clusterVersionRose)
	}
	for _, member := range c.Nodes() {
		if layout.ClusterVersionOf(member) < c.ClusterVersion() {
			w.fail("the cluster version rose while %s had an older build", member.GetName())
		}
	}
}

// checkFormat fails if a node is about to store what the last release could not open while a rollback
// is still allowed, or to run a shard whose format it lacks.
func (n *node) checkFormat(j job.Job) {
	switch j := j.(type) {
	case *job.Run:
		if m := j.Shard.Meta(); m.Format > n.newestFormat {
			n.fail("%s has cluster version %d, and runs shard %d in format %d", n.name, n.newestFormat, m.Group, m.Format)
		}
	case *job.Save:
		for _, change := range j.Changes {
			for _, checkpoint := range change.Checkpoints {
				if m := checkpoint.Meta; n.firstFormat == base.ClusterV1 && !n.formats.raised && (m.Format > base.ClusterV1 || m.Ahead != 0) {
					n.fail("%s stores shard %d in format %d before the cluster version has risen", n.name, m.Group, m.Format)
				}
			}
		}
	}
}
