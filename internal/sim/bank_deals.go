package sim

import (
	"errors"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/sim/serial"
	"github.com/shardd/shardd/internal/txn"
)

// deal is what a transaction's function does.
type deal struct {
	// steps move cash that adds up to zero.
	steps []dealStep
	// together has all the calls made at once.
	together bool
	// audit is set if it reads every account, and so must find no cash in all.
	audit bool
	// gives up has the function fail at its end.
	givesUp bool
	// stall is how long the client stops for before it commits. It dies there if that is for ever.
	stall time.Duration
}

type dealStep struct {
	on accountName
	// It pays, or else moves, or else reads.
	payment *payment
	move    *move
}

var errGivenUp = errors.New("the function gives up")

func (w *world) drawDeal() deal {
	d := deal{together: w.chance(0.3), audit: w.chance(0.15), givesUp: w.chance(0.1)}
	if !w.calm && w.chance(0.02) {
		d.stall = pick(w.rand, forever, base.TransactionLease+time.Second)
	}
	if d.audit {
		for _, i := range w.rand.Perm(len(w.bank.accounts)) {
			d.steps = append(d.steps, dealStep{on: w.bank.accounts[i]})
		}
		return d
	}
	amount := 1 + w.rand.IntN(9)
	d.steps = []dealStep{{move: &move{Amount: -amount, Opened: w.chance(0.2)}}, {move: &move{Amount: amount}}}
	for range w.rand.IntN(3) {
		d.steps = append(d.steps, pick(w.rand, dealStep{}, dealStep{move: &move{Amount: 100, Spoilt: true}}, dealStep{payment: new(payment)}))
	}
	w.rand.Shuffle(len(d.steps), func(i, j int) { d.steps[i], d.steps[j] = d.steps[j], d.steps[i] })
	for i := range d.steps {
		step := &d.steps[i]
		step.on = pick(w.rand, w.bank.accounts...)
		if step.payment != nil {
			*step.payment = w.drawPayment(step.on)
		}
		// What a call saw can be told from the operation's own write only if they come one after another.
		for _, earlier := range d.steps[:i] {
			d.together = d.together && earlier.on != step.on
		}
	}
	return d
}

func (s dealStep) request(by serial.ID) route.Request {
	switch {
	case s.payment != nil:
		return bankCall(s.on, opPay, s.payment)
	case s.move != nil:
		mv := *s.move
		mv.By = by
		return bankCall(s.on, opMove, mv)
	default:
		return statementOf(s.on)
	}
}

// stalling is a client's router as one transaction has it. It can stop for a while, as the client's process would.
type stalling struct {
	*client
	until time.Duration
}

func (s *stalling) Start(call *route.Call) {
	notify := call.Notify
	call.Notify = func() {
		if s.until < forever {
			s.after(max(0, s.until-s.now), notify)
		}
	}
	s.do(func() { s.router.Start(call) })
}

func (s *stalling) Abandon(call *route.Call, reason error) {
	s.do(func() { s.router.Abandon(call, reason) })
}

// dealing is a transaction under way. It stands in for package blocking.
type dealing struct {
	*stalling
	deal        deal
	transaction *txn.Transaction
	then        func(error)
	// abandons end what is under way, and late is set once that is due.
	abandons []func(error)
	late     bool
}

// transact runs a deal until it commits or fails, or until patience has passed.
func (c *client) transact(d deal, patience time.Duration, then func(error)) {
	t := &dealing{stalling: &stalling{client: c}, deal: d, then: then}
	t.transaction = txn.New(t.stalling, c.newRand(), &c.throttle)
	c.after(patience+min(d.stall, 2*base.TransactionLease), func() {
		t.late = true
		for _, abandon := range t.abandons {
			abandon(errDeadline)
		}
	})
	t.attempt()
}

func (t *dealing) track(abandon func(error)) {
	t.abandons = append(t.abandons, abandon)
	if t.late {
		abandon(errDeadline)
	}
}

func (t *dealing) attempt() {
	attempt, op := t.transaction.Begin(), t.beginOp()
	var failure error
	started, out, cash := 0, 0, 0
	var proceed func()
	proceed = func() {
		for failure == nil && started < len(t.deal.steps) && (out == 0 || t.deal.together) {
			step := t.deal.steps[started]
			started, out = started+1, out+1
			t.track(attempt.Call(step.request(op.ID), func(outcome route.Outcome) {
				_, handlers := errors.AsType[*calling.Failure](outcome.Err)
				if outcome.Err == nil {
					found := t.accountIn(outcome.Result)
					saw(op, step.on, found, step.move != nil)
					cash += found.Cash
				} else if !handlers && failure == nil {
					failure = outcome.Err
				}
				t.after(0, func() {
					out--
					proceed()
				})
			}))
		}
		if out == 0 {
			t.returned(attempt, op, failure, cash)
		}
	}
	proceed()
}

// returned ends a run of the function, which has found that much cash.
func (t *dealing) returned(attempt *txn.Attempt, op *serial.Op, failure error, cash int) {
	stall, whole := t.deal.stall, failure == nil
	if whole && t.deal.givesUp {
		failure = errGivenUp
	}
	t.deal.stall, t.until = 0, t.now+stall
	if stall == forever {
		t.reach(dealerDied)
		t.abandons = nil
		t.endOp(op, errGivenUp)
		t.then(errGivenUp)
		return
	}
	t.after(stall, func() {
		t.track(attempt.End(failure, func(again bool, err error) {
			t.abandons = nil
			if again {
				t.reach(transactionRanAgain)
				err = errGivenUp
			}
			// The function's own error is an answer too, so it must rest on a state that was.
			if answered := !again && (err == nil || errors.Is(err, errGivenUp)); answered && whole && t.deal.audit && cash != 0 {
				t.fail("operation %d found %d in cash in all accounts together", op.ID, cash)
			}
			if err == nil {
				t.reach(transactionCommitted)
			}
			t.endOp(op, err)
			if again && !t.late {
				t.after(0, t.attempt)
			} else {
				t.then(err)
			}
		}))
	})
}
