package sim

import (
	"errors"
	"time"

	"github.com/shardd/shardd/internal/sim/serial"
	"github.com/shardd/shardd/machine"
)

// The tally machine also keeps accounts, in two currencies that each add up to zero. Cash moves by transactions, and
// post by messages. All that the checks need is in the accounts themselves, so only what has committed counts.
const (
	opMove      = "move"
	opStatement = "statement"
	opPay       = "pay"
	opCredit    = "credit"
	opRefund    = "refund"
	opShut      = "shut"
	opPromise   = "promise"

	accountField = "account"
)

type account struct {
	// Version counts the operations that have moved cash, of which Writer was the last.
	Cash, Version int
	Writer        serial.ID

	Post int
	// Sent and Got count the numbered payments to and from each other account.
	Sent, Got map[string]int
	// Doomed counts the payments that must end as failed messages.
	Doomed int
	// Closed makes payments to the account wait.
	Closed bool
	// Promised counts the times that its timer was set, and Kept the times that it fired.
	Promised, Kept int
	// Broken says which rule a message broke.
	Broken string
}

type move struct {
	By serial.ID
	// A move of zero only takes a version.
	Amount int
	// Spoilt has it fail after its write, and Opened wait until the account is open.
	Spoilt, Opened bool
}

type payment struct {
	From, To accountName
	Amount   int
	// Number is zero for one that is delayed or will fail, and so has no place in its pair's order.
	Number int
	Delay  time.Duration
	// A payment that fails is refunded if it has an amount, and otherwise kept for an operator.
	Fails bool
}

type accountName struct{ Space, Key string }

func (n accountName) String() string { return n.Space + " " + n.Key }

var errRefused = errors.New("refused")

func addBank(m *machine.Machine) {
	stored := machine.NewValue[account](m, accountField)
	change := func(tx *machine.Tx, f func(*account)) (before account) {
		before, after := stored.Get(tx), stored.Get(tx)
		if after.Sent == nil {
			after.Sent, after.Got = map[string]int{}, map[string]int{}
		}
		f(&after)
		stored.Set(tx, after)
		return before
	}
	machine.NewQuery(m, opStatement, func(v *machine.View, _ struct{}) (account, error) { return stored.Get(v), nil })
	machine.NewCommand(m, opMove, func(tx *machine.Tx, mv move) (account, error) {
		before := change(tx, func(a *account) {
			a.Cash += mv.Amount
			if a.Writer != mv.By {
				a.Version, a.Writer = a.Version+1, mv.By
			}
		})
		switch {
		case mv.Spoilt:
			return account{}, errRefused
		case mv.Opened && before.Closed:
			return account{}, tx.Wait(time.Time{})
		default:
			return before, nil
		}
	})
	machine.NewCommand(m, opShut, func(tx *machine.Tx, closed bool) (account, error) {
		return change(tx, func(a *account) { a.Closed = closed }), nil
	})
	credit := machine.NewCommand(m, opCredit, func(tx *machine.Tx, p payment) (account, error) {
		before := change(tx, func(a *account) {
			a.Post += p.Amount
			if p.Number != 0 && p.Number != a.Got[p.From.String()]+1 {
				a.Broken = "a payment came twice, out of order or not at all"
			}
			a.Got[p.From.String()] = max(p.Number, a.Got[p.From.String()])
		})
		switch {
		case before.Closed:
			return account{}, tx.Wait(time.Time{})
		case p.Fails:
			return account{}, errRefused
		default:
			return before, nil
		}
	})
	refund := machine.NewCommand(m, opRefund, func(tx *machine.Tx, p payment) (account, error) {
		return change(tx, func(a *account) {
			a.Post += p.Amount
			if tx.Cause() == nil || tx.Cause().Error() != errRefused.Error() {
				a.Broken = "a refund did not get its payment's error"
			}
		}), nil
	})
	machine.NewCommand(m, opPay, func(tx *machine.Tx, p payment) (account, error) {
		before := change(tx, func(a *account) {
			a.Post -= p.Amount
			if p.Delay == 0 && !p.Fails {
				a.Sent[p.To.String()]++
				p.Number = a.Sent[p.To.String()]
			} else if p.Fails && p.Amount == 0 {
				a.Doomed++
			}
		})
		options := []machine.SendOption{machine.Delay(p.Delay)}
		if p.Amount != 0 {
			options = append(options, machine.OnError(refund))
		}
		credit.Send(tx, p.To.Space, p.To.Key, p, options...)
		return before, nil
	})
	// The timer pays within its own space, since it also fires in restored copies.
	promise := machine.NewTimer(m, "promise", func(tx *machine.Tx) error {
		change(tx, func(a *account) { a.Post, a.Kept = a.Post-1, a.Kept+1 })
		credit.Send(tx, "", accountKey(0), payment{Amount: 1})
		return nil
	})
	machine.NewCommand(m, opPromise, func(tx *machine.Tx, after time.Duration) (account, error) {
		// This fails in cluster version 1, where the timer would too.
		credit.Send(tx, "", tx.Key(), payment{})
		return change(tx, func(a *account) {
			if a.Promised == a.Kept {
				a.Promised++
				promise.Set(tx, tx.Now().Add(after))
			}
		}), nil
	})
}
