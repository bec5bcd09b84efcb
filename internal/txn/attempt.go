package txn

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/wire"
)

// Transaction is what outlasts each run of a function.
type Transaction struct {
	calls route.Starter
	rand  *rand.Rand
	// age is when a shard first heard of it. It comes from there so that a client's clock gives it no advantage.
	age base.Time
	// crowded counts the attempts that have ended because a node lacked memory.
	crowded int
	// standBacks counts the pauses that its throttle has had it make.
	throttle   *Throttle
	standBacks int
	// trace is that of its commit and its other steps, and of the calls that have none of their own. It may be nil.
	trace *tracecontext.Context
}

// New returns a transaction that has not begun. random draws IDs, so no two clients may ever share its seed.
func New(calls route.Starter, random *rand.Rand, throttle *Throttle) *Transaction {
	return &Transaction{calls: calls, rand: random, throttle: throttle}
}

// Trace makes the transaction part of a trace. It must come before the first attempt.
func (t *Transaction) Trace(c *tracecontext.Context) { t.trace = c }

// Attempt is one run of a transaction's function.
type Attempt struct {
	*Transaction
	// id is nil until the first call.
	id []byte
	// first is the call that is to make the record, until it has or has failed to. Any others wait in queued.
	first  *call
	queued []*call
	// home is set once the record may exist, and recorded once it is known to.
	home     *place
	recorded *pb.Address
	// out has the calls that have begun and not ended, queued or not.
	out list.List

	// touched has the keys that have been called, and says which are known to be locked. spaces has the IDs of their spaces.
	touched  map[place]bool
	spaces   map[string]uint64
	keyBytes int
	// locked has the keys besides the home that are known to be locked, in the order in which that was heard.
	locked  []*pb.Address
	written int

	// renewal is the pause before the next renewal of the lease, or that renewal.
	renewal *route.Call
	doom    *doom
	ending
}

// place names a key as a caller does.
type place struct{ space, key string }

// doom is why an attempt cannot commit.
type doom struct {
	// cause is what its calls fail with from now on.
	cause error
	// final is set if the transaction fails with that. Otherwise it runs again, after await unless that is nil.
	final bool
	await *route.Request
	// own is set if cause is the function's own error.
	own bool
}

var (
	errExpired = errors.New("the transaction's lease has run out, and it will run again")
	errYields  = errors.New("an older transaction wants the key, and this one will run again")
	errWaits   = errors.New("a handler has chosen to wait, and the transaction will run again afterwards")
	errNoRoom  = errors.New("a node has no memory for more locks, and the transaction will run again")
	errEnded   = errors.New("the transaction's function has returned")
)

// Begin returns the next attempt. It touches nothing that the router's goroutine does.
func (t *Transaction) Begin() *Attempt { return &Attempt{Transaction: t} }

// start makes a call on the router.
func (t *Transaction) start(request route.Request, then func(route.Outcome)) *route.Call {
	request.Trace = cmp.Or(request.Trace, t.trace)
	c := &route.Call{Request: request}
	c.Notify = func() { then(c.Outcome) }
	t.calls.Start(c)
	return c
}

// callHome makes one of the built-in calls on the home.
func (a *Attempt) callHome(operation string, keys []*pb.Address, then func(pb.TransactionReply_Kind, error)) *route.Call {
	argument := wire.Encode(&pb.TransactionRequest{Id: a.id, Keys: keys})
	return a.start(route.Request{Space: a.home.space, Key: a.home.key, Operation: operation, Argument: argument}, func(o route.Outcome) {
		reply, err := replyIn(o)
		then(reply.GetKind(), err)
	})
}

func replyIn(o route.Outcome) (*pb.TransactionReply, error) {
	if why := refusal.From(o.Err); o.Err != nil && why != nil && why.GetCode() == refusal.UnknownOperation && errors.Is(o.Err, errNotApplied) {
		// A node of the first release words this as if the machine lacked a command.
		return nil, route.Failed(false, refusal.NeedsV2("a transaction"))
	} else if o.Err != nil {
		return nil, o.Err
	}
	reply := new(pb.TransactionReply)
	if err := reply.UnmarshalVT(o.Result); err != nil {
		return nil, route.Failed(true, err)
	}
	return reply, nil
}

func (a *Attempt) drawID() {
	if a.id == nil {
		a.id = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, a.rand.Uint64()), a.rand.Uint64())
		a.touched = map[place]bool{}
	}
}

// keepAlive renews the lease in time for a failover at the home not to cost it.
func (a *Attempt) keepAlive() {
	a.renewal = a.start(route.Request{Kind: route.Pause, Length: base.TransactionLease / 5}, func(o route.Outcome) {
		if a.renewal == nil || o.Err != nil {
			return
		}
		a.renewal = a.callHome(wire.OpRenew, nil, func(kind pb.TransactionReply_Kind, _ error) {
			switch {
			case a.renewal == nil:
			case kind == pb.TransactionReply_KIND_EXPIRED:
				a.fail(doom{cause: errExpired})
			case kind == pb.TransactionReply_KIND_TOO_LONG:
				a.passLimit("it has run for longer than the limit of %s", base.MaxTransactionTime)
			default:
				a.keepAlive()
			}
		})
	})
}

func (a *Attempt) stopRenewing() {
	if renewal := a.renewal; renewal != nil {
		a.renewal = nil
		a.calls.Abandon(renewal, errEnded)
	}
}

func (a *Attempt) passLimit(format string, args ...any) {
	a.fail(doom{cause: refusal.New(refusal.Invalid, "the transaction is refused: "+format, args...), final: true})
}

// fail dooms the attempt, unless it is doomed already. The calls that only wait are ended. Those that are on their way
// are left to come back, since the abort can release only the locks that it knows of.
func (a *Attempt) fail(d doom) {
	if a.doom != nil {
		return
	}
	a.doom = &d
	a.stopRenewing()
	for _, c := range a.unfinished() {
		if c.step == nil || c.step.Request.Kind != route.Command {
			c.abandon(a.whyDoomed())
		}
	}
	a.advance()
}

func (a *Attempt) whyDoomed() error {
	if a.doom.own {
		return errEnded
	}
	return a.doom.cause
}

func (a *Attempt) unfinished() (calls []*call) {
	for e := a.out.Front(); e != nil; e = e.Next() {
		calls = append(calls, e.Value.(*call))
	}
	return calls
}
