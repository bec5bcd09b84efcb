package txn

import (
	"container/list"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
)

var errNotApplied = calling.ErrNotApplied

const (
	// lockPatience is how long a transaction waits for a key's release before it looks again.
	lockPatience = time.Second
	// expiredPause gives a node that has refused a call the time to hear of a new space.
	expiredPause = 20 * time.Millisecond
)

// call is one of the function's calls. It takes as many steps as it must to get its key.
type call struct {
	*Attempt
	request route.Request
	done    func(route.Outcome)
	// entry is its place in Attempt.out, or nil once it has ended.
	entry *list.Element
	// step is what it has on the router, or nil while it is queued.
	step *route.Call
	// abandoned is why it is to take no further step, if it is not to.
	abandoned error
	backoffs  int
	// skipsLine is what its last step said.
	skipsLine bool
}

// Call runs a command or a query in the transaction, and calls done once. A handler's error undoes that call alone.
func (a *Attempt) Call(request route.Request, done func(route.Outcome)) (abandon func(reason error)) {
	a.drawID()
	err := request.Check()
	if err == nil && a.doom == nil && !a.asked {
		a.touch(place{request.Space, request.Key})
	}
	switch {
	case a.asked:
		err = errEnded
	case a.doom != nil:
		err = a.whyDoomed()
	}
	if err != nil {
		done(route.Outcome{Err: route.Failed(false, err)})
		return func(error) {}
	}
	c := &call{Attempt: a, request: request, done: done}
	c.entry = a.out.PushBack(c)
	c.begin()
	return c.abandon
}

// touch counts a key against the limits.
func (a *Attempt) touch(p place) {
	if _, again := a.touched[p]; again {
		return
	}
	a.touched[p] = false
	a.keyBytes += len(p.key)
	if len(a.touched) > base.MaxTransactionKeys {
		a.passLimit("it touches more than the limit of %d keys", base.MaxTransactionKeys)
	} else if a.keyBytes > base.MaxTransactionKeyBytes {
		a.passLimit("its keys are more than the limit of %d bytes together", base.MaxTransactionKeyBytes)
	}
}

func (c *call) begin() {
	switch {
	case c.recorded != nil:
	case c.first == nil:
		c.first = c
	default:
		c.queued = append(c.queued, c)
		return
	}
	c.send()
}

func (c *call) send() {
	q := c.request
	c.skipsLine = c.recorded == nil && c.standsBack()
	q.Argument = wire.Encode(&pb.TransactionRequest{
		Id: c.id, Age: int64(c.age), Home: c.recorded, Operation: q.Operation, Argument: q.Argument, Query: q.Kind == route.Query,
		SkipsLine: c.skipsLine,
	})
	q.Kind, q.Operation, q.Read = route.Command, wire.OpCall, 0
	c.step = c.start(q, c.answered)
}

func (c *call) place() place { return place{c.request.Space, c.request.Key} }

func (c *call) answered(outcome route.Outcome) {
	reply, err := replyIn(outcome)
	if c.age == 0 {
		c.age = base.Time(reply.GetAge())
	}
	switch kind := reply.GetKind(); {
	case errors.Is(err, errNotApplied):
		c.finish(route.Outcome{Err: err})
	case err != nil:
		if c.first == c {
			c.home = new(c.place())
		} else if space, known := c.spaces[c.request.Space]; known {
			// The abort lists the key, which may be locked. Otherwise that would stay so until it asked.
			c.noteLock(c.place(), &pb.Address{Space: space, Key: []byte(c.request.Key)})
		}
		c.fail(doom{cause: fmt.Errorf("a call's outcome is not known, so the transaction is undone: %w", causeOf(err))})
		c.finish(route.Outcome{})
	case kind == pb.TransactionReply_KIND_DONE:
		c.ran(reply)
	case kind == pb.TransactionReply_KIND_WAIT:
		c.backoffs = 0 // It is near the head of the line, and must not sleep through its turn.
		await := c.awaitKey(wire.AwaitsTurn, lockPatience)
		await.Argument = reply.GetHolder()
		c.wait(await)
	case kind == pb.TransactionReply_KIND_BACK_OFF && c.skipsLine:
		c.wait(c.standBack())
	case kind == pb.TransactionReply_KIND_BACK_OFF:
		c.backoffs++
		c.wait(c.pause(waiting.Backoff{Min: time.Millisecond, Max: maxPause}.After(c.backoffs)))
	case kind == pb.TransactionReply_KIND_NO_ROOM:
		c.makeRoom()
		c.finish(route.Outcome{})
	case kind == pb.TransactionReply_KIND_EXPIRED:
		c.fail(doom{cause: errExpired, await: c.pause(expiredPause)})
		c.finish(route.Outcome{})
	default:
		c.yield()
		c.finish(route.Outcome{})
	}
}

// yield gives the attempt up for an older transaction that wants the call's key.
func (c *call) yield() {
	c.throttle.yielded()
	await := c.awaitKey(wire.AwaitsTurn, lockPatience)
	if c.standsBack() {
		await = c.standBack()
	}
	c.fail(doom{cause: errYields, await: await})
}

// pause returns a request that takes between half of longest and all of it.
func (t *Transaction) pause(longest time.Duration) *route.Request {
	return &route.Request{Kind: route.Pause, Length: longest - time.Duration(t.rand.Int64N(int64(longest/2)))}
}

// makeRoom aborts an attempt whose locks a node has no memory for. If it waited, so might all the others that hold locks
// there. A transaction that keeps meeting this is probably too large by itself.
func (a *Attempt) makeRoom() {
	const tries = 8
	a.crowded++
	if a.crowded == tries {
		a.passLimit("a node has no memory for its locks: touch fewer keys at a time, or give the nodes more with --memory")
		return
	}
	a.fail(doom{cause: errNoRoom, await: a.pause(waiting.Backoff{Min: 50 * time.Millisecond, Max: base.TransactionLease}.After(a.crowded))})
}

// causeOf takes calling.ErrUnknownOutcome off an error, since a call of a transaction that aborts has a known one.
func causeOf(err error) error {
	if both, ok := err.(interface{ Unwrap() []error }); ok {
		return both.Unwrap()[1]
	}
	return err
}

func (c *call) awaitKey(seen base.Revision, length time.Duration) *route.Request {
	return &route.Request{Kind: route.Await, Space: c.request.Space, Key: c.request.Key, Seen: seen, Length: length}
}

// wait sends the call again after a Pause or an Await.
func (c *call) wait(request *route.Request) {
	if c.stopped() {
		return
	}
	c.step = c.start(*request, func(outcome route.Outcome) {
		switch {
		case c.stopped():
		case outcome.Err != nil:
			c.finish(outcome)
		default:
			c.send()
		}
	})
}

// stopped finishes the call if it is to take no further step.
func (c *call) stopped() bool {
	if c.abandoned == nil && c.doom == nil {
		return false
	}
	c.finish(route.Outcome{Err: route.Failed(false, fmt.Errorf("%w: another transaction has locked the key", c.abandoned))})
	return true
}

// ran takes the result of a call that has its key locked.
func (c *call) ran(reply *pb.TransactionReply) {
	at := &pb.Address{Space: reply.GetSpace(), Key: []byte(c.request.Key)}
	if c.first == c {
		c.home, c.recorded = new(c.place()), at
		if c.doom == nil {
			c.keepAlive()
		}
	}
	c.noteLock(c.place(), at)
	c.written += int(reply.GetBytes())
	result := wire.Result{Status: wire.Status(reply.GetStatus()), Value: reply.GetResult()}
	if c.written > base.MaxTransactionBytes {
		c.passLimit("it writes more than the limit of %d bytes", base.MaxTransactionBytes)
	} else if result.Status == wire.Waiting {
		c.fail(doom{cause: errWaits, await: c.awaitKey(result.Waited())})
	}
	c.finish(route.OutcomeOf(reply.GetMachine(), result))
}

// noteLock adds a key to those that the commit lists. If its space is not the one that has gone by that name so far,
// the attempt has seen a space that was dropped.
func (a *Attempt) noteLock(p place, at *pb.Address) {
	if a.spaces == nil {
		a.spaces = map[string]uint64{}
	}
	if id, known := a.spaces[p.space]; known && id != at.GetSpace() {
		a.fail(doom{cause: fmt.Errorf("space %q was dropped and made again, and the transaction will run again", p.space)})
	}
	a.spaces[p.space] = at.GetSpace()
	if !a.touched[p] && p != *a.home {
		a.locked = append(a.locked, at)
	}
	a.touched[p] = true
}

// abandon ends the call as soon as it can.
func (c *call) abandon(reason error) {
	switch {
	case c.entry == nil || c.abandoned != nil:
	case c.step == nil:
		c.queued = slices.DeleteFunc(c.queued, func(other *call) bool { return other == c })
		c.finish(route.Outcome{Err: route.Failed(false, reason)})
	default:
		c.abandoned = reason
		c.calls.Abandon(c.step, reason)
	}
}

// finish ends the call. Every call of a doomed attempt fails, whatever its handler returned.
func (c *call) finish(outcome route.Outcome) {
	if c.doom != nil {
		outcome = route.Outcome{Err: route.Failed(false, c.whyDoomed())}
	}
	c.out.Remove(c.entry)
	c.entry = nil
	c.done(outcome)
	if c.first == c {
		queued := c.queued
		c.first, c.queued = nil, nil
		for _, next := range queued {
			next.begin()
		}
	}
	c.advance()
}
