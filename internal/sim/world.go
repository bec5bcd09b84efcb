package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/event"
)

// Seed decides everything about a run.
type Seed uint64

// Result is how a run went.
type Result struct {
	Seed Seed
	// Err is the first check that failed.
	Err error
	// Hash stands for the whole trace.
	Hash uint64
	// Reached counts the paths that the run took, RarePaths among them.
	Reached map[event.Rare]int
	// Calls is how many calls were answered.
	Calls int
}

// epoch is the true time when a run starts.
const epoch base.Time = 1_800_000_000_000_000

// world is one run.
type world struct {
	schedule
	trace
	plan
	rand *rand.Rand

	machines definition.Machines
	nodes    []*node
	clients  []*client
	network  network
	rollout  rollout
	formats  formats
	misboots misboots
	mistakes mistakes
	operator operator
	oracle   oracle
	history  history
	errands  errands
	harms    harms
	rounds   rounds
	bank     bank
	feeds    feeds
	// restorations is every backup that has been restored, or begun to be.
	restorations []*restoration
	// trial is nil unless the machine is a user's.
	trial *Trial
	// calm is set once the storm is over. Faults then start no more, and those that last end early.
	calm  bool
	cures []*cure
	wiped bool
}

func newWorld(seed Seed, words io.Writer) *world {
	w := &world{rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	w.trace = trace{clock: &w.schedule, words: words, reached: map[event.Rare]int{}}
	w.digest.Reset()
	w.harms = newHarms()
	w.oracle, w.operator.world = newOracle(w), w
	return w
}

// addNodes makes the network and the nodes that the plan calls for. startNodes starts them.
func (w *world) addNodes(machines definition.Machines) {
	w.machines, w.network = machines, newNetwork(w.plan.nodes+w.plan.clients)
	for place := range w.plan.nodes {
		w.nodes = append(w.nodes, newNode(w, place))
	}
}

func (w *world) startNodes() {
	for _, n := range w.nodes {
		n.start()
	}
}

func (w *world) addClients() {
	for i := range w.plan.clients {
		w.clients = append(w.clients, newClient(w, w.plan.nodes+i))
	}
}

// violation is what a failed check panics with.
type violation struct{ error }

func (w *world) fail(format string, args ...any) {
	panic(violation{fmt.Errorf(format, args...)})
}

func (w *world) must(err error) {
	if err != nil {
		w.fail("%w", err)
	}
}

// Run plays one seed. If words is not nil, it gets the trace to read.
func Run(seed Seed, words io.Writer) Result { return run(seed, words, drawPlan, (*world).play) }

func run(seed Seed, words io.Writer, draw func(*rand.Rand) plan, play func(*world)) (result Result) {
	w := newWorld(seed, words)
	w.plan = draw(w.rand)
	defer func() {
		result = Result{Seed: seed, Hash: w.digest.Sum64(), Reached: w.reached, Calls: w.history.answered}
		switch cause := recover().(type) {
		case nil:
		case violation:
			result.Err = fmt.Errorf("at %v: %w", w.now, cause.error)
		default:
			result.Err = fmt.Errorf("at %v: panic: %v\n%s", w.now, cause, debug.Stack())
		}
		if result.Err != nil {
			w.say("FAILED %v", result.Err)
			w.describe()
		}
		for _, n := range w.nodes {
			n.release()
		}
	}()
	w.say("seed %d: %+v", seed, w.plan)
	play(w)
	return result
}

func (w *world) play() {
	w.addNodes(newMachines(&w.oracle))
	w.startNodes()
	w.within("found the cluster", w.operator.founded)
	w.addClients()
	if w.tellers > 0 {
		w.openBank()
		w.startTellers()
	}
	w.startWorkers()
	w.startErrands()
	w.startFeeds()
	w.playRound()
	w.operator.start()
	w.startFaults()
	w.startArchivist()
	tickets := w.startReuse()
	w.startRollout()
	w.startRelease()
	w.startHarms()
	w.startEditions()
	w.runUntil(w.storm, func() bool { return false })

	w.endFaults()
	if w.sturdy {
		w.say("only one node stays faulty")
		mend := w.leaveOneFaulty()
		w.expectProgress("with one node faulty", false)
		mend()
	}
	w.say("no node is faulty")
	w.finishMistakes()
	w.finishRollout()
	w.finishRelease()
	w.expectProgress("with no faults", true)
	w.finishHarms()
	w.stopWorkers()
	w.finishErrands()
	w.finishRounds()
	tickets.finish()
	w.closeBank()
	w.finishFeeds()
	w.operator.expectRest()
	w.tryRenaming()
	w.operator.compareReplicas()
	w.checkHistory()
}

// progressTimeouts is the bound on progress, in election timeouts. The slowest thing within it is
// a move that waits ten of them for a dead node, and is then undone.
const progressTimeouts = 80

func (w *world) electionTimeout() time.Duration {
	return time.Duration(w.tuning.ElectionTicks) * w.tuning.Tick
}

func (w *world) within(goal string, done func() bool) {
	if limit := progressTimeouts * w.electionTimeout(); !w.runUntil(limit, done) {
		w.fail("no progress: %v was not enough to %s", limit, goal)
	}
}

// expectProgress counts drains only if told to: the faulty node may be the only one with room.
func (w *world) expectProgress(when string, drains bool) {
	w.within("write and read every key "+when, w.probeKeys())
	w.within("end every operation "+when, w.operator.caughtUp(drains))
}

// about returns a time that is mean on average, and now and then several times that.
func (w *world) about(mean time.Duration) time.Duration {
	return time.Duration(min(w.rand.ExpFloat64(), 5)*float64(mean)) + 1
}

func (w *world) chance(p float64) bool { return p > 0 && w.rand.Float64() < p }

func (w *world) newRand() *rand.Rand { return rand.New(rand.NewPCG(w.rand.Uint64(), w.rand.Uint64())) }

// describe ends the trace of a failed run with where everything stood.
func (w *world) describe() {
	for _, n := range w.nodes {
		if n.life == nil {
			w.say("%s (%d) is down", n.name, n.id)
			continue
		}
		w.say("%s (%d): %v", n.name, n.id, n.life.host.Controller().Status())
		for group := range w.oracle.lastGroup {
			if status, ok := n.life.host.Replica(group + 1); ok {
				w.say("    shard %d: %v", group+1, status)
			}
		}
	}
	w.operator.describe()
}
