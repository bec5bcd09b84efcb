package sim

import (
	"time"

	"github.com/shardd/shardd/internal/apply"
)

// misbootError is how wrong a clock is at a bad start. It is far more than clocks otherwise jump, and
// less than the life of an idempotency key.
const misbootError = 16 * time.Hour

// misboots is the state of the fault of starting a node with a wrong clock.
type misboots struct {
	// active is set while some node has such a clock, and until its peers have forgotten that. Two that were wrong alike
	// could outvote a third.
	active bool
}

// misboot starts a node with a wrong clock. That is later set right, with or without a restart.
func (n *node) misboot() {
	if n.misboots.active {
		return
	}
	wrong := pick(n.rand, misbootError, misbootError, -misbootError)
	n.kill()
	n.misboots.active, n.wall.offset = true, n.wall.offset+wrong
	n.start()
	n.lasts(func() {
		restarts := n.life != nil && n.chance(0.5)
		if restarts {
			n.kill()
		}
		n.wall.offset -= wrong
		n.after(3*n.electionTimeout(), func() { n.misboots.active = false })
		if restarts {
			n.start()
		}
	})
}

// checkTime fails if one node's wrong clock has reached a shard, in a cluster that has others to compare it with.
func (w *world) checkTime(m apply.Meta) {
	if m.Ahead > 0 {
		w.reach(shardRanAhead)
	}
	if ahead := m.Time.Sub(epoch.Add(w.now)); w.sturdy && ahead > misbootError*3/4 {
		w.fail("the time of shard %d is %v ahead at entry %d", m.Group, ahead, m.Applied.Index)
	}
}
