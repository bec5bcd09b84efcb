package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/sim/serial"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/tests/chaos/books"
)

// maxPaymentDelay is long enough for a fault to strike while a payment waits.
const maxPaymentDelay = 2 * electionTimeout

var (
	errGivenUp  = errors.New("the function gives up")
	errRanAgain = errors.New("the function ran again")
)

// teller does the bank's business through one client, one deal at a time, and keeps the history of it.
type teller struct {
	*branch
	client *client.Client
	random *rand.Rand
}

// A deal is one kind of business.
type deal struct {
	name string
	// weight is how many of its cards a teller's deck has.
	weight int
	do     func(t *teller, ctx context.Context) error
}

func deals() []deal {
	return []deal{
		{"transfers", 8, (*teller).transfer},
		{"payments", 6, (*teller).pay},
		{"plain reads", 5, (*teller).read},
		{"audits", 1, func(t *teller, ctx context.Context) error {
			_, err := t.audit(ctx)
			return err
		}},
	}
}

func weightedDeals() (cards []deal) {
	for _, d := range deals() {
		cards = append(cards, slices.Repeat([]deal{d}, d.weight)...)
	}
	return cards
}

// step is a call on one account: an entry, or a statement if it has none.
type step struct {
	on    books.Name
	entry *books.Entry
}

// call takes a step as part of op, and returns what the account held before.
func (t *teller) call(ctx context.Context, space machine.Caller, op *serial.Op, s step) (found books.Account, err error) {
	if s.entry == nil {
		found, err = books.Statement.Call(ctx, space, s.on.Key, struct{}{})
	} else {
		entry := *s.entry
		entry.By = int64(op.ID)
		found, err = books.Enter.Call(ctx, space, s.on.Key, entry)
	}
	if err == nil {
		t.history.saw(op, s.on, found, s.entry != nil)
	}
	return found, err
}

// plain takes a step outside any transaction.
func (t *teller) plain(ctx context.Context, s step) error {
	op := t.history.begin()
	_, err := t.call(ctx, t.client.Space(s.on.Space), op, s)
	t.history.end(op, err)
	return err
}

// transact takes steps in one transaction, whose function then returns verdict. It returns what the last run found.
func (t *teller) transact(ctx context.Context, steps []step, verdict error) (found balanceSheet, err error) {
	atOnce := 1
	if t.oneIn(2) {
		atOnce = len(steps)
	}
	var op *serial.Op
	err = t.client.Transact(ctx, func(txn machine.Txn) error {
		if op != nil {
			t.history.end(op, errRanAgain)
			t.count("runs that were repeated")
		}
		op, found = t.history.begin(), balanceSheet{}
		if err := t.takeSteps(ctx, txn, op, steps, atOnce, found); err != nil {
			return err
		}
		return verdict
	})
	if op != nil {
		t.history.end(op, err)
	}
	return found, err
}

// takeSteps is one run of a transaction's function. It goes on after a spoilt entry, which must undo only itself.
func (t *teller) takeSteps(ctx context.Context, txn machine.Txn, op *serial.Op, steps []step, atOnce int, found balanceSheet) error {
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	for _, s := range steps {
		calls.Go(func() error {
			account, err := t.call(ctx, txn.Space(s.on.Space), op, s)
			if s.entry != nil && s.entry.Spoilt && errors.Is(err, books.ErrRefused) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			found[s.on] = account
			return err
		})
	}
	return calls.Wait()
}

func (t *teller) oneIn(n int) bool { return t.random.IntN(n) == 0 }

func (t *teller) shuffledAccounts() []books.Name { return shuffled(t.random, slices.Clone(t.accounts)) }

// drawPayment goes to one of the next few accounts, so that each pair has many payments to keep in order.
func (t *teller) drawPayment(from books.Name) *books.Payment {
	const payees = 3
	to := t.accounts[(slices.Index(t.accounts, from)+1+t.random.IntN(payees))%len(t.accounts)]
	p := &books.Payment{From: from, To: to, Amount: 1 + t.random.IntN(9), Bounces: t.oneIn(8)}
	if t.oneIn(8) {
		p.Delay = between(t.random, maxPaymentDelay)
	}
	return p
}

// transfer moves cash between two accounts. Now and then it also pays, reads a third, spoils an entry or gives up.
func (t *teller) transfer(ctx context.Context) error {
	names, amount := t.shuffledAccounts(), 1+t.random.IntN(9)
	steps := []step{{names[0], &books.Entry{Cash: -amount}}, {names[1], &books.Entry{Cash: amount}}}
	if t.oneIn(3) {
		steps[0].entry.Payment = t.drawPayment(names[0])
	}
	if t.oneIn(4) {
		steps = append(steps, step{on: names[2]})
	}
	if t.oneIn(8) {
		on := names[t.random.IntN(4)]
		steps = append(steps, step{on, &books.Entry{Cash: amount, Payment: t.drawPayment(on), Spoilt: true}})
	}
	var verdict error
	if t.oneIn(10) {
		verdict = errGivenUp
	}
	_, err := t.transact(ctx, shuffled(t.random, steps), verdict)
	if err == nil && verdict != nil {
		return errors.New("a transaction succeeded, although its function failed")
	}
	return err
}

func (t *teller) pay(ctx context.Context) error {
	from := t.shuffledAccounts()[0]
	return t.plain(ctx, step{from, &books.Entry{Payment: t.drawPayment(from)}})
}

func (t *teller) read(ctx context.Context) error {
	return t.plain(ctx, step{on: t.shuffledAccounts()[0]})
}

// audit reads every account in one transaction, and checks them.
func (t *teller) audit(ctx context.Context) (balanceSheet, error) {
	var steps []step
	for _, name := range t.shuffledAccounts() {
		steps = append(steps, step{on: name})
	}
	sheet, err := t.transact(ctx, steps, nil)
	if err != nil {
		return nil, err
	}
	if err := sheet.check(); err != nil {
		return nil, fmt.Errorf("the books are wrong: %w", err)
	}
	return sheet, nil
}
