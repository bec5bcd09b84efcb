package sim

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	sharddpb "github.com/shardd/shardd/proto"
)

// node is a computer with a disk, on which a process may be running.
type node struct {
	*world
	// place is the node's address in the network.
	place int
	// address is what it advertises. It is also its name, unless it was started under another by mistake.
	address string
	name    string
	id      base.NodeID
	fs      *vfs.MemFS
	// life is nil while the process is down. refusing says whether its port then says so.
	life     *life
	refusing bool
	wall     wallClock

	// older is set while its disk is an older copy.
	older bool
	// slowness multiplies the time of a sync. No sync ends while hung is above zero.
	slowness int
	hung     int
	full     bool
	// free is zero unless the disk is full.
	free uint64
	// trap, if set, says whether to crash at a job: before it runs, or after and before it is Done.
	trap func(j job.Job, ran bool) bool
	// delays, if set, says whether a job must wait before it runs.
	delays func(j job.Job) bool
	// build is the version of the tally machine that the node can run.
	build base.Version
	// edition is how that build stores its values.
	edition edition
	// newestFormat is the highest cluster version that it can run.
	newestFormat base.ClusterVersion
	// outdated is set if the node's build lacks a command, so that parking is no failure.
	outdated bool
	// patches counts the builds that it has been given to mend its handlers.
	patches   int
	leftovers leftovers
}

// life is one run of a node's process.
type life struct {
	disk    *disk.Disk
	host    *host.Host
	effects host.Effects
	started time.Duration
	// machines is its build.
	machines definition.Machines
	// While pauses is above zero, events wait in backlog.
	pauses   int
	backlog  []func()
	flushDue bool
	// held is what must be let go before the disk can close. Each may be called twice.
	held []func() error

	transfers transfers
	appliers  appliers
}

// wallClock is a clock that is off, and runs fast or slow.
type wallClock struct {
	offset time.Duration
	rate   float64
}

func (c wallClock) at(now time.Duration) base.Time {
	return epoch.Add(c.offset + time.Duration(float64(now)*c.rate))
}

// newClock often drifts by all that leases allow. Without leases it drifts far less, as a real one does,
// so that the clocks of a long run stay within seconds of each other. A user's test, which may time its
// own timers, gets half.
func (w *world) newClock() wallClock {
	drift := max(-1, min(1, 4*w.rand.Float64()-2))
	if !w.leases {
		drift /= 20
	} else if w.trial != nil {
		drift /= 2
	}
	return wallClock{offset: w.about(20 * time.Millisecond), rate: 1 + drift*raft.MaxDrift}
}

func newNode(w *world, place int) *node {
	n := &node{world: w, place: place, name: fmt.Sprintf("n%d", place+1), wall: w.newClock(), slowness: 1, build: base.FirstVersion}
	n.newestFormat = cmp.Or(w.firstFormat, base.NewestClusterVersion)
	n.address, n.id, n.fs = n.name, base.NodeID(place+1), vfs.NewCrashableMem()
	return n
}

func (n *node) describeSelf() *sharddpb.Node {
	return &sharddpb.Node{Id: uint64(n.id), Name: n.name, Address: n.address, Zone: fmt.Sprint(n.place % max(n.zones, 1)), Machines: []string{machineName},
		Build: uint64(n.program())}
}

// byID returns the node that now has this ID. One that was wiped has none.
func (w *world) byID(id base.NodeID) *node {
	if n := w.nodes[w.placeOf(id)]; n.id == id {
		return n
	}
	return nil
}

// wipedIDStep is what a wipe adds to a node's ID, which thus still tells its place.
const wipedIDStep = 100

func (w *world) placeOf(id base.NodeID) int { return int(id%wipedIDStep) - 1 }

// start runs the node's process, unless it is running.
func (n *node) start() {
	if n.life != nil {
		return
	}
	n.say("%s starts", n.name)
	d, err := disk.Open(disk.Options{FS: n.fs, Dir: "data", Name: n.name, NewID: n.id, Small: true})
	if n.refusedAsOlder(err) {
		return
	}
	n.must(err)
	l := &life{disk: d, started: n.now}
	n.life = l
	n.startTransfers(l)
	if d.Identity().Cluster.IsZero() {
		n.must(d.Bind(base.ClusterID{1}.WithLeases(n.leases), n.id == 1))
	}
	contents, err := d.Load()
	n.must(err)
	n.oracle.loaded(n.id, contents)
	n.readRemains(d, contents.Bars)
	machines := n.registered()
	l.machines = machines
	l.host, err = host.New(host.Config{
		Self: n.introduce(machines), Identity: d.Identity(), Machines: machines, Tuning: n.tuning,
		Rand: n.newRand(), Logger: slog.New(nodeLog{trace: &n.trace, node: n.name}),
	}, contents, n.wall.at(n.now))
	n.must(err)
	n.do(l, func() {
		l.host.SetDiskFree(n.free)
		l.host.SetDiskFull(n.full)
		for _, peer := range n.nodes {
			l.host.Meet(peer.id)
		}
	})
	n.after(n.about(n.tuning.Tick), func() { n.tick(l) })
}

// kill ends the process on a computer that stays up, so its port refuses connections.
func (n *node) kill() { n.crash(true) }

// cutPower ends the process with no word to anyone.
func (n *node) cutPower() { n.crash(false) }

// crash is either of them. Both lose all that was not synced.
func (n *node) crash(refusing bool) {
	if n.life == nil {
		return
	}
	n.say("%s crashes", n.name)
	n.reach(crashed)
	n.leaveRemains(n.life)
	survived := n.fs.CrashClone(vfs.CrashCloneCfg{})
	n.release()
	n.fs, n.refusing, n.trap = survived, refusing, nil
	if refusing {
		for _, c := range n.clients {
			c.reset(n.id)
		}
		for _, peer := range n.nodes {
			peer.bounce(n.id)
		}
	}
}

// release ends the process and frees what it holds.
func (n *node) release() {
	l := n.life
	n.life = nil
	if l == nil {
		return
	}
	for _, letGo := range l.held {
		_ = letGo() // this file system is thrown away
	}
	_ = l.disk.Close()
}

func (n *node) tick(l *life) {
	if n.life != l {
		return
	}
	if l.pauses == 0 {
		n.do(l, l.host.Tick)
	}
	if n.chance(0.1) {
		n.must(l.disk.SyncWatermark())
	}
	n.after(time.Duration(float64(n.tuning.Tick)/n.wall.rate), func() { n.tick(l) })
}

// do gives the process an event, if it is still the same process. Events that come close together
// share a Flush, as they do on a real node.
func (n *node) do(l *life, event func()) {
	switch {
	case l == nil || n.life != l:
	case l.pauses > 0:
		l.backlog = append(l.backlog, event)
	default:
		event()
		if !l.flushDue {
			l.flushDue = true
			n.after(n.about(n.latency/8), func() { n.flush(l) })
		}
	}
}

func (n *node) flush(l *life) {
	l.flushDue = false
	if n.life != l {
		return
	}
	if l.pauses > 0 {
		l.backlog = append(l.backlog, func() {})
		return
	}
	uptime := time.Duration(float64(n.now-l.started) * n.wall.rate)
	l.host.Flush(host.Clock{Wall: n.wall.at(n.now), Uptime: uptime}, &l.effects)
	n.noteClusterVersion(l.host.Controller())
	for _, j := range l.effects.Jobs {
		n.startJob(l, j)
	}
	for _, send := range l.effects.Sends {
		n.send(send)
	}
	for _, send := range l.effects.Snapshots {
		n.sendSnapshot(l, send)
	}
	if l.effects.GoneBack != nil {
		n.stopAsOlder(l.effects.GoneBack)
	}
}

func (n *node) resume(l *life) {
	l.pauses--
	if l.pauses > 0 {
		return
	}
	backlog := l.backlog
	l.backlog = nil
	for _, event := range backlog {
		n.do(l, event)
	}
}
