package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/feed"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/txn"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// GuestSpace is a space that a user's machine serves.
type GuestSpace struct {
	Name    string
	Machine *definition.Machine
	// KeepChanges is zero if it keeps none.
	KeepChanges time.Duration
}

// Guest is a user's spaces, and the test that calls them.
type Guest struct {
	Spaces []GuestSpace
	Hashed bool
	// Begin starts the test's first calls and sleeps. The run ends when none is left.
	Begin func(*Trial)
	// Misfired hears of timers whose handlers failed, perhaps more than once.
	Misfired func(timer, key, why string)
	// Panicked hears of handlers' panics, perhaps more than once.
	Panicked func(operation, key, cause, stack string)
	// Unrepeatable hears of each run that shows a keyed machine's handler not to be deterministic. That is no fault,
	// but the seed will not replay exactly.
	Unrepeatable func(m *definition.Machine, handler *definition.Operation, how string)
	// Earlier, if not nil, is from another run of the same seed, which this one is held to.
	Earlier *Transcript
}

// Trial is a run with a Guest. Clocks are true and replies are never forgotten, so that a call fails
// only for the test's own reasons.
type Trial struct {
	w     *world
	guest Guest

	calls []*trialCall
	// alarms is when each sleep ends.
	alarms []time.Duration
	// keys is those that have been called, which is where splits are aimed.
	keys []string
	// resumed is when the test last went on, and stirred when that happened or a handler last ran.
	resumed, stirred time.Duration

	transcript Transcript
	// machine is that of the job that is being run.
	machine *definition.Machine
}

type trialCall struct {
	*route.Call
	client *client
}

// Try plays one seed with a guest. If words is not nil, it gets the trace to read.
func Try(seed Seed, guest Guest, words io.Writer) (Result, *Transcript) {
	t := &Trial{guest: guest, keys: []string{""}}
	t.transcript.entries = map[entryPlace]appliedEntry{}
	return run(seed, words, drawTrial, t.play), &t.transcript
}

// drawTrial keeps logs and caches small, so that state is often stored, copied and read back. The
// budgets are a real node's, since a user's calls may be of any size.
func drawTrial(r *rand.Rand) plan {
	p := plan{
		nodes: pick(r, 3, 3, 4, 5), sturdy: true, leases: true, clients: 2, tuning: host.DefaultTuning(),
		think: time.Duration(pick(r, 40, 120)) * time.Millisecond, storm: 4 * time.Second,
		faultEvery: time.Duration(pick(r, 300, 700)) * time.Millisecond, changeEvery: 100 * time.Millisecond,
		latency: time.Duration(pick(r, 100, 2000)) * time.Microsecond, syncTime: time.Duration(pick(r, 200, 3000)) * time.Microsecond,
	}
	// A full disk fails calls, and a wiped node is a fault that no lull ends.
	p.faults = slices.DeleteFunc(faults(), func(f fault) bool {
		return slices.Contains([]string{"clock jump", "full disk", "wipe", "older directory"}, f.name)
	})
	p.faults = slices.DeleteFunc(p.faults, func(f fault) bool {
		return slices.Contains([]string{"missed mount", "missed mounts", "namesake"}, f.name) // These lose a disk too.
	})
	t := &p.tuning
	t.Balancing.Off, t.ElectionTicks, t.ReplyLife = true, 3, 10*365*24*time.Hour
	t.SleepTicks, t.CheckpointTicks = pick(r, 1, t.SleepTicks), pick(r, 1, 5, t.CheckpointTicks)
	t.CacheBytes, t.LogBytes, t.ShownEntries = pick(r, 0, t.CacheBytes), pick(r, 0, 0, t.LogBytes), 0
	t.JournalBytes, t.ChangePageBytes = 1, 4096
	return p
}

func (t *Trial) play(w *world) {
	t.w, w.trial = w, t
	machines := definition.Machines{}
	for _, space := range t.guest.Spaces {
		machines[space.Machine.Name()] = space.Machine
	}
	w.addNodes(machines)
	w.addClients()
	for _, n := range w.nodes {
		n.wall = wallClock{rate: 1}
	}
	for _, c := range w.clients {
		c.wall = wallClock{rate: 1}
	}
	w.startNodes()
	for _, space := range t.guest.Spaces {
		t.createSpace(space)
	}
	t.resume(func() { t.guest.Begin(t) })
	t.weather()
	w.runUntil(w.electionTimeout(), func() bool { return false }) // for the operator's last request to show
	w.operator.compareReplicas()
}

func (t *Trial) createSpace(space GuestSpace) {
	o, created := &t.w.operator, false
	o.within("found the cluster", o.assembled)
	o.ask(func(c *shardctl.Controller, id []byte, _ shardctl.Reply) {
		request := &sharddpb.CreateSpaceRequest{RequestId: id, Name: space.Name, Machine: space.Machine.Name(), Replicas: 3}
		request.KeepChangesMs = uint64(space.KeepChanges.Milliseconds())
		if t.guest.Hashed {
			request.Hash = uint32(pick(o.rand, 1, 2, 4))
		}
		c.CreateSpace(request, func(_ *sharddpb.Operation, why *refusal.Error) {
			created = why == nil
			if !created {
				o.fail("cannot create a space: %v", why)
			}
		})
	}, nil)
	o.within("create a space", func() bool { return created && o.idle() })
}

// resume lets the test go on.
func (t *Trial) resume(then func()) {
	t.resumed, t.stirred = t.w.now, t.w.now
	then()
}

func (t *Trial) over() bool { return len(t.calls) == 0 && len(t.alarms) == 0 }

// Now returns what every clock reads.
func (t *Trial) Now() base.Time { return epoch.Add(t.w.now) }

// Sleep calls then after d.
func (t *Trial) Sleep(d time.Duration, then func()) {
	at := t.w.now + d
	t.alarms = append(t.alarms, at)
	t.w.after(d, func() {
		i := slices.Index(t.alarms, at)
		t.alarms = slices.Delete(t.alarms, i, i+1)
		t.resume(then)
	})
}

// Call has some client make a call, and retry it until it ends or is abandoned. The outcome is
// held back for a moment, so that even a short test lasts long enough to meet faults.
func (t *Trial) Call(request route.Request, then func(route.Outcome)) (abandon func(cause error)) {
	w, call := t.w, &trialCall{client: pick(t.w.rand, t.w.clients...)}
	t.calls, t.keys = append(t.calls, call), append(t.keys, request.Key)
	w.say("client %d starts %s", call.client.place, describeCall(request.Operation, request.Key, request.Argument))
	call.Call, abandon = call.client.launch(request, func(outcome route.Outcome) {
		w.say("client %d ends %q on key %.256q: %.256q %v", call.client.place, request.Operation, request.Key, outcome.Result, outcome.Err)
		t.calls = slices.DeleteFunc(t.calls, func(other *trialCall) bool { return other == call })
		w.history.answered++
		t.Think(func() { then(outcome) })
	})
	return abandon
}

// Think calls then after the moment for which an outcome is held back.
func (t *Trial) Think(then func()) { t.Sleep(t.w.about(t.w.think), then) }

// NewTransaction returns a transaction of some client's.
func (t *Trial) NewTransaction() *txn.Transaction {
	c := pick(t.w.rand, t.w.clients...)
	return txn.New(trialCalls{t, c}, t.w.newRand(), &c.throttle)
}

// NewReader returns a reader of changes of some client's.
func (t *Trial) NewReader(space string, request machine.ChangesRequest) *feed.Reader {
	return feed.NewReader(trialCalls{t, pick(t.w.rand, t.w.clients...)}, space, request)
}

// trialCalls is a client's router, for calls that keep a trial going.
type trialCalls struct {
	*Trial
	client *client
}

func (c trialCalls) Start(started *route.Call) {
	call, notify := &trialCall{started, c.client}, started.Notify
	c.calls, c.keys = append(c.calls, call), append(c.keys, started.Request.Key)
	started.Notify = func() {
		c.calls = slices.DeleteFunc(c.calls, func(other *trialCall) bool { return other == call })
		notify()
	}
	c.client.do(func() { c.client.router.Start(started) })
}

func (c trialCalls) Abandon(call *route.Call, reason error) {
	c.client.do(func() { c.client.router.Abandon(call, reason) })
}

// CallAsNode has one node after another make a read that clients may not, until one has its outcome.
func (t *Trial) CallAsNode(request route.Request, then func(route.Outcome)) {
	n, answered := pick(t.w.rand, t.w.nodes...), false
	call, l := &route.Call{Request: request}, n.life
	call.Notify = func() { answered = call.Outcome.Err == nil }
	n.do(l, func() { l.host.Calls().Start(call) })
	t.Sleep(t.w.electionTimeout(), func() {
		if answered {
			then(call.Outcome)
			return
		}
		if n.life == l && l != nil {
			l.host.Calls().Abandon(call, errDeadline)
		}
		t.CallAsNode(request, then)
	})
}

func describeCall(operation, key string, argument []byte) string {
	return fmt.Sprintf("%q on key %.256q with argument %#.256q", operation, key, argument)
}
