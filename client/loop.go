package client

import (
	"context"
	crand "crypto/rand"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/txn"
	sharddpb "github.com/shardd/shardd/proto"
)

// loop drives the router, which makes every decision. One goroutine runs it, and never blocks on
// the network: each stream and each locate has goroutines of its own.
type loop struct {
	life      context.Context
	directory *directory
	local     *calling.Local
	// inbox is bounded by the callers, who each wait for one call, and by the router's budgets.
	inbox   *mailbox[event]
	waiters sync.Pool
	tasks   sync.WaitGroup
	// clockOffset is zero unless a test has set the client's clock wrong.
	clockOffset time.Duration

	// These belong to the loop's goroutine.
	router  *route.Router
	effects route.Effects
	// rand draws the IDs of clients and of transactions.
	rand     *rand.Rand
	throttle txn.Throttle
	// stirred is set when a transaction has given the router an event, which it may do after a Flush.
	stirred bool
	links   map[base.NodeID]*link
	started time.Time
	// recoveries is how many of the directory's the router has been told of.
	recoveries uint64
}

// event is a call to start or, for all that is rarer, a function to run on the loop.
type event struct {
	start *route.Call
	run   func()
}

// waiter is a call and the channel that its caller sleeps on.
type waiter struct {
	call route.Call
	done chan struct{}
}

func newWaiter() any {
	w := &waiter{done: make(chan struct{}, 1)}
	w.call.Notify = func() { w.done <- struct{}{} }
	return w
}

func startLoop(life context.Context, d *directory, local *calling.Local, clockOffset time.Duration) *loop {
	var seed [32]byte
	crand.Read(seed[:])
	opts := route.DefaultOptions(rand.New(rand.NewChaCha8(seed)))
	opts.Endpoints, opts.Self = len(d.endpoints), local.Node

	l := &loop{
		life:      life,
		directory: d,
		local:     local,
		inbox:     newMailbox[event](),
		waiters:   sync.Pool{New: newWaiter},
		router:    route.New(opts),
		rand:      opts.Rand,
		links:     map[base.NodeID]*link{},
		started:   time.Now(),

		clockOffset: clockOffset,
	}
	l.meetMembers()
	l.tasks.Go(l.run)
	return l
}

func (l *loop) meetMembers() {
	for _, node := range l.directory.members() {
		l.router.Meet(node)
	}
}

// wait returns once life has ended, and all the loop's goroutines with it.
func (l *loop) wait() { l.tasks.Wait() }

// call runs one request. Once it returns, the loop reads nothing that request points to.
func (l *loop) call(ctx context.Context, request *route.Request) route.Outcome {
	if ctx.Err() != nil {
		return route.Outcome{Err: route.Failed(false, ended(ctx))}
	}
	request.Trace = tracecontext.From(ctx)
	if request.Kind == route.Query {
		if report := calling.WaitReportFrom(ctx); report != nil {
			return l.callReporting(ctx, request, report)
		}
	}
	w := l.waiters.Get().(*waiter)
	w.call.Request = *request
	if !l.inbox.put(event{start: &w.call}) {
		return route.Outcome{Err: route.Failed(false, errClosed)}
	}
	select {
	case <-w.done:
		outcome := w.call.Outcome
		w.call.Request, w.call.Outcome = route.Request{}, route.Outcome{}
		l.waiters.Put(w)
		return outcome
	case <-ctx.Done():
		return l.abandon(w, ended(ctx))
	}
}

// abandon ends a call. Only the router knows whether it was sent. The waiter must not be used again,
// because the call may finish by itself before the router hears of this.
func (l *loop) abandon(w *waiter, reason error) route.Outcome {
	l.post(func() { l.router.Abandon(&w.call, reason) })
	<-w.done
	return w.call.Outcome
}

// callReporting is call for a query whose caller wants to know how it stands meanwhile.
func (l *loop) callReporting(ctx context.Context, request *route.Request, report calling.WaitReport) route.Outcome {
	const reportInterval = 250 * time.Millisecond
	w := newWaiter().(*waiter)
	w.call.Request = *request
	if !l.inbox.put(event{start: &w.call}) {
		return route.Outcome{Err: route.Failed(false, errClosed)}
	}
	// One question is out at a time, so the loop never blocks on the answer.
	due, obstacles := time.After(reportInterval), make(chan error, 1)
	for {
		select {
		case <-due:
			l.post(func() { obstacles <- l.router.Obstacle(&w.call) })
		case obstacle := <-obstacles:
			report(obstacle)
			due = time.After(reportInterval)
		case <-w.done:
			return w.call.Outcome
		case <-ctx.Done():
			return l.abandon(w, ended(ctx))
		}
	}
}

// post runs f on the loop, unless the client is closing.
func (l *loop) post(f func()) { l.inbox.put(event{run: f}) }

func (l *loop) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var (
		events []event
		armed  time.Duration
	)
	for {
		select {
		case <-l.inbox.full:
		case <-timer.C:
			armed = 0
		case <-l.life.Done():
			l.stop()
			return
		}
		events = l.inbox.take(events)
		now := l.handle(events)
		for again := true; again; again = l.stirred {
			l.stirred = false
			l.router.Flush(&l.effects)
			l.transmit()
			l.notify()
		}
		if wake := l.effects.Wake; wake != 0 && wake != armed {
			timer.Reset(wake - now)
			armed = wake
		}
	}
}

// handle begins a turn, and returns its time.
func (l *loop) handle(events []event) time.Duration {
	now := time.Now()
	clock := route.Clock{Wall: base.TimeOf(now).Add(l.clockOffset), Elapsed: now.Sub(l.started)}
	l.router.Tick(clock)
	if heard := l.directory.recoveries.Load(); heard != l.recoveries {
		l.recoveries = heard
		l.meetMembers()
		l.router.ForgetRoutes()
	}
	for _, e := range events {
		if e.start != nil {
			l.router.Start(e.start)
		} else {
			e.run()
		}
	}
	return clock.Elapsed
}

func (l *loop) stop() {
	l.inbox.close()
	l.handle(l.inbox.take(nil))
	l.router.Close(errClosed)
	for again := true; again; again = l.stirred {
		l.stirred = false
		l.router.Flush(&l.effects)
		l.notify()
	}
}

func (l *loop) transmit() {
	for _, hangup := range l.effects.Hangups {
		// Every parcel in flight has a link, until the turn that reports that link's end.
		l.links[hangup.Node].hangUp(hangup.Cause)
	}
	for _, send := range l.effects.Sends {
		l.link(send.Node).outbox.put(send.Parcel)
	}
	for _, locate := range l.effects.Locates {
		l.tasks.Go(func() {
			from, answer, err := l.locate(locate)
			l.post(func() { l.located(locate.ID, from, answer, err) })
		})
	}
}

// located tells the router how a locate ended.
func (l *loop) located(id uint64, from peer, answer *sharddpb.LocateResponse, err error) {
	if err == nil {
		// The node may have turned out to be lost since it answered.
		err = l.directory.check(from)
	}
	if err == nil {
		l.router.Located(id, answer)
		return
	}
	// A router that knows no node takes a wiped one to mean that there is no cluster.
	l.meetMembers()
	l.router.LocateFailed(id, err)
}

func (l *loop) notify() {
	for _, call := range l.effects.Finished {
		call.Notify()
	}
}

// locate says hello first, which pins the cluster if nothing has yet, and finds out who is behind
// an endpoint now.
func (l *loop) locate(locate route.Locate) (p peer, answer *sharddpb.LocateResponse, err error) {
	ctx, cancel := context.WithTimeout(l.life, locate.Timeout)
	defer cancel()
	if locate.Node != 0 {
		p, err = l.directory.reach(ctx, locate.Node)
	} else {
		p, err = l.directory.greet(ctx, l.directory.endpoints[locate.Endpoint])
	}
	if err != nil {
		return p, nil, err
	}
	if !p.initialised() {
		return p, nil, errUninitialised(p.address)
	}
	answer, err = sharddpb.NewDataClient(p.conn).Locate(p.meant(ctx), locate.Request)
	if err != nil {
		// A node that cannot answer can still tell of others that may.
		l.post(func() {
			for _, node := range p.hello.GetNodes() {
				l.router.Meet(node)
			}
		})
		return p, nil, explain(p.address, err)
	}
	l.directory.learn(answer.GetNodes())
	return p, answer, nil
}
