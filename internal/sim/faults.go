package sim

import (
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/job"
)

// fault is one kind of trouble. It picks its own victims, apart from n, and arranges its own end.
type fault struct {
	name   string
	strike func(n *node)
}

func (f fault) String() string { return f.name }

func faults() []fault {
	return []fault{
		{"loss", func(n *node) { n.raise(&n.network.loss) }},
		{"duplication", func(n *node) { n.raise(&n.network.duplication) }},
		{"reordering", func(n *node) { n.raise(&n.network.reordering) }},
		{"delay", (*node).delay},
		{"isolation", func(n *node) { n.lasts(n.isolate(deaf | mute)) }},
		{"one-way partition", func(n *node) { n.lasts(n.isolate(n.oneWay())) }},
		{"partition", (*node).partition},
		{"partial partition", (*node).cutLinks},
		{"pause", (*node).pause},
		{"clock jump", (*node).jumpClock},
		{"wrong clock at boot", (*node).misboot},
		{"slow syncs", (*node).slowDisk},
		{"hung sync", func(n *node) { n.lasts(n.hangDisk()) }},
		{"failing sync", (*node).failSync},
		{"full disk", (*node).fillDisk},
		{"crash at a structural write", (*node).trapStructural},
		{"kill", func(n *node) { n.crash(n.chance(0.7)); n.lasts(n.start) }},
		{"power loss everywhere", (*node).blackout},
		{"graceful restart", (*node).leave},
		{"wipe", (*node).wipe},
		{"older directory", (*node).rollBack},
		{"missed mount", (*node).missMount},
		{"missed mounts", (*node).missMounts},
		{"namesake", (*node).startNamesake},
	}
}

// cure ends one fault, once.
type cure struct{ end func() }

func (c *cure) apply() {
	if end := c.end; end != nil {
		c.end = nil
		end()
	}
}

// lasts has a fault end after a while: from a blink to several election timeouts.
func (w *world) lasts(end func()) {
	c := &cure{end}
	w.cures = append(w.cures, c)
	w.after(w.about(pick(w.rand, w.electionTimeout()/10, w.electionTimeout(), 3*w.electionTimeout())), c.apply)
}

func (w *world) startFaults() {
	w.after(w.about(w.faultEvery), func() {
		if w.calm || len(w.plan.faults) == 0 {
			return
		}
		w.strike()
		w.startFaults()
	})
}

func (w *world) strike() {
	f, n := pick(w.rand, w.plan.faults...), pick(w.rand, w.nodes...)
	w.say("fault: %s (%s)", f.name, n.name)
	w.reach(f.path())
	f.strike(n)
}

func (w *world) endFaults() {
	w.say("the storm ends")
	w.calm = true
	for _, c := range w.cures {
		c.apply()
	}
	w.cures = nil
}

// leaveOneFaulty starts a fault that lasts until its result is called. A wiped node's old self is
// one already, since its replicas are gone.
func (w *world) leaveOneFaulty() (mend func()) {
	if w.wiped {
		return func() {}
	}
	switch n := pick(w.rand, w.nodes...); w.rand.IntN(5) {
	case 0:
		return n.isolate(deaf | mute)
	case 1:
		return n.isolate(w.oneWay())
	case 2:
		return n.hangDisk()
	default:
		n.crash(w.chance(0.5))
		return n.start
	}
}

func (w *world) raise(chance *float64) {
	*chance = pick(w.rand, 0.02, 0.1, 0.4)
	w.lasts(func() { *chance = 0 })
}

// sever cuts the links that chosen picks, and returns how to mend them.
func (w *world) sever(chosen func(from, to int) bool) (mend func()) {
	var cut []*link
	for from, links := range w.network.links {
		for to := range links {
			if from != to && chosen(from, to) {
				links[to].cuts++
				cut = append(cut, &links[to])
			}
		}
	}
	return func() {
		for _, l := range cut {
			l.cuts--
		}
	}
}

// isolation is the directions in which a node is cut off.
type isolation uint8

const (
	deaf isolation = 1 << iota
	mute
)

func (w *world) oneWay() isolation {
	if w.chance(0.5) {
		return deaf
	}
	return mute
}

// isolate cuts a node off from its peers and, half of the time, from clients too.
func (n *node) isolate(how isolation) (mend func()) {
	places := pick(n.rand, len(n.nodes), len(n.network.links))
	return n.sever(func(from, to int) bool {
		return how&deaf != 0 && to == n.place && from < places || how&mute != 0 && from == n.place && to < places
	})
}

func (n *node) partition() {
	sides := n.rand.Uint64()
	n.lasts(n.sever(func(from, to int) bool { return sides>>from&1 != sides>>to&1 }))
}

func (n *node) cutLinks() {
	other := n.rand.IntN(len(n.nodes))
	n.lasts(n.sever(func(from, to int) bool {
		return from == n.place && to == other || from == other && to == n.place || n.chance(0.1)
	}))
}

func (n *node) delay() {
	set := func(delay time.Duration) {
		for to := range n.network.links {
			n.network.links[n.place][to].delay = delay
		}
	}
	set(n.about(n.electionTimeout() / 2))
	n.lasts(func() { set(0) })
}

func (n *node) pause() {
	if l := n.life; l != nil {
		l.pauses++
		n.lasts(func() { n.resume(l) })
	}
}

// jumpClock moves a node's or a client's clock for good, often by more than a reply lives.
func (n *node) jumpClock() {
	clock := pick(n.rand, &n.wall, &pick(n.rand, n.clients...).wall)
	clock.offset += time.Duration(pick(n.rand, -1, 1)) * n.about(pick(n.rand, time.Second, 2*n.tuning.ReplyLife))
}

func (n *node) slowDisk() {
	n.slowness = 1 + int(n.about(n.electionTimeout()/2)/n.syncTime)
	n.lasts(func() { n.slowness = 1 })
}

func (n *node) hangDisk() (mend func()) {
	n.hung++
	return func() { n.hung-- }
}

// What a disk that is nearly full has free, at each level of its reserve.
const (
	ampleReserve = 2 * group.LowReserveBytes
	lowReserve   = 2 * group.SpentReserveBytes
	spentReserve = 0
)

func (n *node) fillDisk() {
	free := uint64(spentReserve)
	if n.chance(0.4) {
		free = ampleReserve
	} else if n.chance(0.5) {
		free = lowReserve
	}
	n.setDisk(true, free)
	n.lasts(func() { n.setDisk(false, 0) })
}

func (n *node) setDisk(full bool, free uint64) {
	l := n.life
	n.full, n.free = full, free
	n.do(l, func() {
		l.host.SetDiskFree(free)
		l.host.SetDiskFull(full)
	})
}

func (n *node) failSync() {
	n.trap = func(j job.Job, _ bool) bool { return writes(j) && n.chance(0.1) }
}

// trapStructural waits on every node, since such writes are few.
func (n *node) trapStructural() {
	for _, n := range n.nodes {
		n.trap = func(j job.Job, _ bool) bool {
			save, _ := j.(*job.Save)
			_, install := j.(*job.Install)
			return (install || save != nil && (splits(save) || save.Changes[0].Removal != nil)) && n.chance(0.3)
		}
	}
}

func (n *node) blackout() {
	if n.chance(0.6) {
		return // it stops everything else, so it should be rarer than the rest
	}
	n.reach(allCrashed)
	for _, n := range n.nodes {
		n.cutPower()
		n.lasts(n.start)
	}
}

// leave is SIGTERM.
func (n *node) leave() {
	l := n.life
	if l == nil {
		return
	}
	n.do(l, l.host.Leave)
	n.lasts(func() {
		if n.life == l {
			n.kill()
			n.start()
		}
	})
}

// wipe erases one node's disk for good, in a run whose groups can all spare a replica.
func (n *node) wipe() {
	if !n.sturdy || n.wiped || n.chance(0.5) {
		return
	}
	n.say("%s is wiped", n.name)
	n.reach(nodeWiped)
	n.kill()
	n.wiped, n.id, n.fs = true, n.id+wipedIDStep, vfs.NewCrashableMem()
	n.lasts(n.start)
}
