package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/bar/slot"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/machine"
)

// vice is a way in which a handler harms its node. The tally machine has a command, a query and a timer for each.
type vice string

const (
	// overflows ends the process with crash output, and exits ends it with none.
	overflows vice = "overflow"
	exits     vice = "exit"
	// hangs never returns. dawdles does, perhaps after it has been given up on.
	hangs   vice = "hang"
	dawdles vice = "dawdle"
)

func vices() []vice { return []vice{overflows, exits, hangs, dawdles} }

func (v vice) command() string { return string(v) }
func (v vice) query() string   { return string(v) + "-query" }
func (v vice) timer() string   { return string(v) + "-timer" }

// fuse is the command that sets the vice's timer.
func (v vice) fuse() string { return string(v) + "-fuse" }

// addVices adds the handlers that do harm. The simulator has one goroutine, so they only say what they would do, and
// runHarmful does that once their job has run.
func addVices(m *machine.Machine, o *oracle) {
	for _, v := range vices() {
		machine.NewCommand(m, v.command(), func(*machine.Tx, struct{}) (int, error) {
			o.w.harms.indulge(v, !o.evaluating())
			return 0, nil
		})
		machine.NewQuery(m, v.query(), func(*machine.View, struct{}) (int, error) {
			o.w.harms.indulge(v, false)
			return 0, nil
		})
		timer := machine.NewTimer(m, v.timer(), func(tx *machine.Tx) error {
			o.w.harms.indulge(v, !o.evaluating())
			if o.running.Space.Name == spaceName {
				key := tx.Key()
				o.onCommit(subject{key: v.timer()}, func() { o.w.harms.fired[hazard{v, v.timer(), key}] = true })
			}
			return nil
		})
		machine.NewCommand(m, v.fuse(), func(tx *machine.Tx, _ struct{}) (int, error) {
			timer.Set(tx, tx.Now().Add(50*time.Millisecond))
			return 0, nil
		})
	}
}

// applier stands for a worker's slot.
type applier struct {
	*slot.Slot
	memory []byte
}

// newApplier gives each a goroutine of its own.
func (n *node) newApplier(l *life) applier {
	l.appliers.made++
	memory := make([]byte, slot.Bytes)
	return applier{slot.New(memory, slot.Owner{Boot: l.disk.Identity().Boot, Build: n.program(), Goroutine: l.appliers.made}), memory}
}

// appliers is the workers of one process.
type appliers struct {
	made uint64
	// free runs the next job, and stuck are in a handler.
	free  applier
	stuck []applier
	// crashOutput is set as one of them crashes the process.
	crashOutput []byte
}

// deed is the harm that the running job does.
type deed struct {
	vice vice
	// noted is its slot's memory as it was in the handler.
	noted []byte
}

// indulge is called by a handler that has a vice. replicated is set if every replica runs the call.
func (h *harms) indulge(v vice, replicated bool) {
	if h.running == nil || h.running.mended() || replicated && !h.inEntries {
		return
	}
	// A job gets past a handler that dawdles, and past no other.
	if h.deed.vice == "" || h.deed.vice == dawdles {
		h.deed = deed{v, slices.Clone(h.running.life.appliers.free.memory)}
	}
}

// runHarmful runs any job, and reports whether its handlers did harm. The job has then been dealt with.
func (n *node) runHarmful(l *life, j job.Job) bool {
	run, hasHandlers := j.(*job.Run)
	if !hasHandlers || !n.harms.armed {
		n.must(j.Run(l.disk))
		return false
	}
	if l.appliers.free.Slot == nil {
		l.appliers.free = n.newApplier(l)
	}
	own := l.appliers.free
	run.NoteIn(own.Slot)
	n.harms.running, n.harms.deed = n, deed{}
	n.must(run.Run(l.disk))
	done := n.harms.deed
	n.harms.running = nil
	if done.vice == "" {
		return false
	}
	copy(own.memory, done.noted)
	call, _ := own.Call(own.Turn())
	n.say("%s meets %v", n.name, call)
	n.harms.done[harmed{n.id, call}]++
	n.oracle.evaluated(run)
	n.oracle.weighDelta(run)
	l.appliers.stuck, l.appliers.free = append(l.appliers.stuck, own), applier{}
	if done.vice == overflows || done.vice == exits {
		n.dieOf(l, done.vice, call.Space)
	} else {
		n.stickIn(l, run, own, done.vice)
	}
	return true
}

// dieOf ends the process while another applier runs an innocent call, and restarts it as a supervisor would.
func (n *node) dieOf(l *life, v vice, space base.SpaceID) {
	culprit := l.appliers.made
	bystander := n.newApplier(l)
	l.appliers.stuck = append(l.appliers.stuck, bystander)
	bystander.Place(space, 0, 0)
	if v == overflows {
		// It is the same call each time, so only the crash output can clear it.
		bystander.Begin(opAdd, false, []byte(keyName(0)))
		n.reach(handlerCrashedNode)
		l.appliers.crashOutput = fmt.Appendf(nil, "\ngoroutine %d [running]:\nmain.overflow()\n\ngoroutine %d [runnable]:\n", culprit, l.appliers.made)
	} else {
		n.harms.bystanders++
		bystander.Begin(opAdd, false, fmt.Append(nil, "bystander ", n.harms.bystanders))
		n.reach(handlerEndedNode)
	}
	n.kill()
	n.after(cmp.Or(n.harms.restartAfter, n.about(n.electionTimeout())), n.start)
}

// stickIn keeps a job from coming back: for good, or for a while.
func (n *node) stickIn(l *life, run *job.Run, own applier, v vice) {
	n.reach(handlerStuck)
	run.NoteIn(own.Slot)
	// A real job has not made its delta yet.
	budget := func(sign int) {
		if e := run.Evaluation; e != nil {
			e.Budget.Add(sign * e.Bytes)
		}
	}
	budget(-1)
	if v == hangs {
		return
	}
	n.after(time.Duration(pick(n.rand, n.harms.dawdle...))*n.electionTimeout(), func() {
		n.do(l, func() {
			if run.Abandoned() != nil {
				n.reach(abandonedJobReturned)
			}
			own.End()
			budget(1)
			l.host.Done(run)
		})
	})
}

// leftovers is what a process left in its slots, and whose directory they are in.
type leftovers struct {
	slot.Remains
	of base.NodeID
}

// leaveRemains notes what a process that is ending leaves for the next.
func (n *node) leaveRemains(l *life) {
	n.leftovers = leftovers{slot.Remains{CrashOutput: l.appliers.crashOutput}, n.id}
	for _, a := range l.appliers.stuck {
		n.leftovers.Slots = append(n.leftovers.Slots, a.memory)
	}
}

// readRemains does at a start what package node does.
func (n *node) readRemains(d *disk.Disk, kept *pb.KeptBars) {
	if n.leftovers.of == d.Identity().Node {
		d.AddIncidents(kept, n.leftovers.Incidents(n.id, n.wall.at(n.now)))
		n.leftovers = leftovers{}
	}
}
