// Package bank is an example machine in which each key is an account. The server, bankd, imports
// it, and so do its clients.
package bank

import (
	"context"
	"errors"

	"github.com/shardd/shardd/machine"
)

var (
	// Machine is what bankd serves.
	Machine = machine.New("bank")
	// ErrFunds refuses an overdraft. errors.Is matches it on the client.
	ErrFunds = machine.NewError(Machine, "insufficient funds")
	// ErrOverflow refuses a balance that an int64 cannot hold.
	ErrOverflow = machine.NewError(Machine, "balance too large")
	// ErrNegative refuses a transfer that would take money from its receiver.
	ErrNegative = errors.New("negative amount")

	balance = machine.NewValue[int64](Machine, "balance")
)

// Deposit adds an amount, which is negative for a withdrawal, and returns the new balance.
var Deposit = machine.NewCommand(Machine, "deposit", func(tx *machine.Tx, amount int64) (int64, error) {
	sum := balance.Get(tx) + amount
	if sum < 0 && amount > 0 {
		return 0, ErrOverflow
	}
	if sum < 0 {
		return 0, ErrFunds // an error undoes the command's writes
	}
	balance.Set(tx, sum)
	return sum, nil
})

// Balance returns the balance, which is zero for a new account.
var Balance = machine.NewQuery(Machine, "balance", func(v *machine.View, _ struct{}) (int64, error) {
	return balance.Get(v), nil
})

// BalanceAfter returns the balance that a change from the feed leaves an account with.
func BalanceAfter(change machine.Change) (int64, error) {
	edit, err := balance.Changed(change)
	if edit == nil {
		return 0, err
	}
	return edit.Value, nil
}

// Transfer moves an amount between two accounts of a space, whichever shards hold them. Both change or neither does.
func Transfer(ctx context.Context, bank machine.Transactor, space, from, to string, amount int64) error {
	if amount < 0 {
		return ErrNegative
	}
	return bank.Transact(ctx, func(t machine.Txn) error {
		if _, err := Deposit.Call(ctx, t.Space(space), from, -amount); err != nil {
			return err
		}
		_, err := Deposit.Call(ctx, t.Space(space), to, amount)
		return err
	})
}
