// Package books is the machine of the chaos test's bank.
//
// An account holds two currencies, each of which adds up to zero over all accounts. Cash moves by
// transactions, and post by messages. All that the checks need is kept in the accounts themselves, so
// only what has committed counts, and a restored copy can be checked as the original is.
package books

import (
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/machine"
)

// Name says where an account is.
type Name struct{ Space, Key string }

func (n Name) String() string { return n.Space + "/" + n.Key }

// Account is all that a key holds.
type Account struct {
	Cash, Post int
	// Version counts the operations that have made entries, of which Writer was the last. Messages are
	// not among them.
	Version int
	Writer  int64

	// Sent and Got count the prompt payments to and from each other account.
	Sent, Got map[string]int
	// Postponed counts the delayed payments that it has sent, and Matured those that it has got.
	Postponed, Matured int
	// Bounced counts the payments that it has sent to be refused, and Refunded those that have come back.
	Bounced, Refunded int
	// Broken says which rule a message broke, if any did.
	Broken string
}

// Entry is one operation's change to an account.
type Entry struct {
	By   int64
	Cash int
	// Payment, if set, is sent from the account.
	Payment *Payment
	// Spoilt makes the entry fail with ErrRefused, after it has written and sent.
	Spoilt bool
}

// Payment is post on its way. It is prompt unless it has a delay or bounces.
type Payment struct {
	From, To Name
	Amount   int
	Delay    time.Duration
	// Bounces makes the receiver refuse it.
	Bounces bool
	// Number is a prompt payment's place among those between its two accounts. Enter sets it.
	Number int
}

var (
	// Machine keeps one account in each key.
	Machine = machine.New("books")
	// ErrRefused is the error of an entry that is spoilt, and of a payment that bounces.
	ErrRefused = machine.NewError(Machine, "refused")

	account = machine.NewValue[Account](Machine, "account")
)

// Statement returns the account.
var Statement = machine.NewQuery(Machine, "statement", func(v *machine.View, _ struct{}) (Account, error) {
	return account.Get(v), nil
})

// Enter makes an entry, and returns the account as it was before.
var Enter = machine.NewCommand(Machine, "enter", func(tx *machine.Tx, e Entry) (Account, error) {
	before, a := account.Get(tx), open(tx)
	a.Cash += e.Cash
	a.Version++
	a.Writer = e.By
	if e.Payment != nil {
		pay(tx, &a, *e.Payment)
	}
	account.Set(tx, a)
	if e.Spoilt {
		return Account{}, ErrRefused
	}
	return before, nil
})

// open returns the account, ready to be changed.
func open(tx *machine.Tx) Account {
	a := account.Get(tx)
	if a.Sent == nil {
		a.Sent, a.Got = map[string]int{}, map[string]int{}
	}
	return a
}

func pay(tx *machine.Tx, a *Account, p Payment) {
	a.Post -= p.Amount
	switch {
	case p.Bounces:
		a.Bounced++
	case p.Delay > 0:
		a.Postponed++
	default:
		a.Sent[p.To.String()]++
		p.Number = a.Sent[p.To.String()]
	}
	credit.Send(tx, p.To.Space, p.To.Key, p, machine.Delay(p.Delay), machine.OnError(refund))
}

var credit = machine.NewCommand(Machine, "credit", func(tx *machine.Tx, p Payment) (struct{}, error) {
	a := open(tx)
	a.Post += p.Amount
	if p.Number == 0 {
		a.Matured++
	} else {
		if last := a.Got[p.From.String()]; p.Number != last+1 {
			a.Broken = fmt.Sprintf("payment %d from %v came after payment %d", p.Number, p.From, last)
		}
		a.Got[p.From.String()] = p.Number
	}
	account.Set(tx, a)
	if p.Bounces {
		return struct{}{}, ErrRefused
	}
	return struct{}{}, nil
})

var refund = machine.NewCommand(Machine, "refund", func(tx *machine.Tx, p Payment) (struct{}, error) {
	a := open(tx)
	a.Post += p.Amount
	a.Refunded++
	if !p.Bounces || !errors.Is(tx.Cause(), ErrRefused) {
		a.Broken = fmt.Sprintf("payment %+v came back with the error %v", p, tx.Cause())
	}
	account.Set(tx, a)
	return struct{}{}, nil
})
