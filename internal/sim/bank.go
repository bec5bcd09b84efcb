package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/sim/serial"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// vaultName is the second space that has accounts.
	vaultName   = "vault"
	accountKeys = 3
)

// bank is the work across keys: transactions, messages, and plain calls on the same accounts.
type bank struct {
	accounts []accountName
	history  []*serial.Op
	// working counts the tellers that have not stopped.
	working int
}

func accountKey(i int) string {
	return fmt.Sprintf("k%c%d/account%s", "\x00a\x7f"[i], 2*i, errandSuffix)
}

// openBank makes the second space.
func (w *world) openBank() {
	asked := false
	w.within("make the bank's space", func() bool {
		if !asked {
			w.operator.createSpace(vaultName, func(*sharddpb.Operation) { asked = true })
		}
		return asked && w.operator.idle()
	})
	for i := range accountKeys {
		w.bank.accounts = append(w.bank.accounts, accountName{spaceName, accountKey(i)})
	}
	w.bank.accounts = append(w.bank.accounts, accountName{vaultName, accountKey(0)}, accountName{vaultName, accountKey(2)})
}

func (w *world) startTellers() {
	w.bank.working = w.tellers
	for i := range w.tellers {
		w.tell(w.clients[i%len(w.clients)])
	}
}

// tell does one thing after another, with pauses.
func (w *world) tell(c *client) {
	if w.history.stopping {
		w.bank.working--
		return
	}
	next := func() { w.after(w.about(2*w.think), func() { w.tell(c) }) }
	name := pick(w.rand, w.bank.accounts...)
	switch roll := w.rand.IntN(20); {
	case roll < 8:
		c.transact(w.drawDeal(), 2*w.patience, func(error) { next() })
	case roll < 13:
		c.plainly(bankCall(name, opPay, w.drawPayment(name)), next)
	case roll < 14:
		c.plainly(bankCall(name, opPromise, w.about(w.think)), next)
	case roll < 15:
		c.plainly(bankCall(name, opShut, true), func() {
			w.after(w.about(w.electionTimeout()), func() { c.plainly(bankCall(name, opShut, false), next) })
		})
	case roll < 16:
		c.scanAccounts(name.Space, next)
	default:
		c.access(name, roll < 18, next)
	}
}

func (w *world) drawPayment(from accountName) payment {
	p := payment{From: from, To: pick(w.rand, w.bank.accounts...), Amount: w.rand.IntN(8), Fails: w.chance(0.2)}
	if w.chance(0.2) {
		p.Delay = w.about(w.electionTimeout()) + time.Millisecond
	}
	return p
}

func bankCall[A any](on accountName, operation string, argument A) route.Request {
	encoded, _ := json.Marshal(argument) // All of the bank's types encode.
	request := route.Request{Space: on.Space, Machine: machineName, Key: on.Key, Operation: operation, Argument: encoded}
	if operation == opStatement {
		request.Kind = route.Query
	}
	return request
}

func statementOf(name accountName) route.Request { return bankCall(name, opStatement, struct{}{}) }

func (w *world) accountIn(result []byte) (a account) {
	w.must(json.Unmarshal(result, &a))
	return a
}

// plainly makes a call whose outcome only the accounts need to show.
func (c *client) plainly(request route.Request, then func()) {
	c.call(request, c.patience, func(outcome route.Outcome) {
		c.say("client %d ends %s %q %s: %v", c.place, request.Operation, request.Key, request.Argument, outcome.Err)
		if _, machines := errors.AsType[*calling.Failure](outcome.Err); machines {
			c.fail("%s on key %q failed: %v", request.Operation, request.Key, outcome.Err)
		}
		then()
	})
}

func (w *world) beginOp() *serial.Op {
	op := &serial.Op{ID: serial.ID(len(w.bank.history) + 1), Start: w.now}
	w.bank.history = append(w.bank.history, op)
	return op
}

func (w *world) endOp(op *serial.Op, err error) {
	op.End = w.now
	switch {
	case err == nil:
		op.Outcome = serial.Applied
		w.history.answered++
	case !errors.Is(err, calling.ErrUnknownOutcome):
		op.Outcome = serial.NotApplied
	}
	w.say("bank operation %+v ends: %v", *op, err)
}

// saw notes what an operation has found in an account, which may hold its own earlier write.
func saw(op *serial.Op, name accountName, found account, wrote bool) {
	for i, earlier := range op.Accesses {
		if earlier.Key == name.String() && (found.Writer == op.ID) == earlier.Wrote {
			op.Accesses[i].Wrote = earlier.Wrote || wrote
			return
		}
	}
	op.Accesses = append(op.Accesses, serial.Access{Key: name.String(), Version: found.Version, Writer: found.Writer, Wrote: wrote})
}

// access reads or writes one account with a plain call.
func (c *client) access(name accountName, writes bool, then func()) {
	op, request := c.beginOp(), statementOf(name)
	if writes {
		request = bankCall(name, opMove, move{By: op.ID})
	}
	c.call(request, c.patience, func(outcome route.Outcome) {
		if outcome.Err == nil {
			saw(op, name, c.accountIn(outcome.Result), writes)
		}
		c.endOp(op, outcome.Err)
		then()
	})
}

// scanAccounts counts as a read of each account of a space by itself, which is empty if the walk missed it.
func (c *client) scanAccounts(space string, then func()) {
	request, found, began := statementOf(accountName{Space: space}), map[string]account{}, c.now
	request.Kind, request.Scan = route.Page, new(route.Scan)
	var turn func(route.Outcome)
	turn = func(outcome route.Outcome) {
		if outcome.Err != nil {
			then()
			return
		}
		for _, row := range request.Scan.Rows {
			if row.Err == nil {
				found[row.Key] = c.accountIn(row.Result)
			}
		}
		if !request.Scan.Done {
			c.call(request, c.patience, turn)
			return
		}
		for _, name := range c.bank.accounts {
			if name.Space == space {
				op := c.beginOp()
				op.Start = began
				saw(op, name, found[name.Key], false)
				c.endOp(op, nil)
			}
		}
		then()
	}
	c.call(request, c.patience, turn)
}
