package main

import (
	"context"

	"github.com/shardd/shardd/machine"
)

// These are the operations of the orders machine that move money between its keys. A balance may
// be negative, so no call is refused.
var (
	balanceField = machine.NewValue[int64](orders, "balance")

	deposit = machine.NewCommand(orders, "deposit", func(tx *machine.Tx, amount int64) (int64, error) {
		sum := balanceField.Get(tx) + amount
		balanceField.Set(tx, sum)
		return sum, nil
	})
	remit = machine.NewCommand(orders, "remit", func(tx *machine.Tx, r remittance) (struct{}, error) {
		balanceField.Set(tx, balanceField.Get(tx)-r.Amount)
		deposit.Send(tx, "", r.To, r.Amount)
		return struct{}{}, nil
	})
	balance = machine.NewQuery(orders, "balance", func(v *machine.View, _ struct{}) (int64, error) {
		return balanceField.Get(v), nil
	})
)

type remittance struct {
	To     string
	Amount int64
}

// transactionLedger makes each transfer as a transaction of two commands, one after the other.
type transactionLedger struct {
	transactor machine.Transactor
	spaceName  string
	space      machine.Caller
}

func (l transactionLedger) Transfer(ctx context.Context, from, to string, amount int64) error {
	return l.transactor.Transact(ctx, func(t machine.Txn) error {
		if _, err := deposit.Call(ctx, t.Space(l.spaceName), from, -amount); err != nil {
			return err
		}
		_, err := deposit.Call(ctx, t.Space(l.spaceName), to, amount)
		return err
	})
}

func (l transactionLedger) Balance(ctx context.Context, key string) (int64, error) {
	return balance.Call(ctx, l.space, key, struct{}{})
}

// messageLedger makes each transfer as one command, which withdraws the amount and sends it on.
type messageLedger struct{ space machine.Caller }

func (l messageLedger) Transfer(ctx context.Context, from, to string, amount int64) error {
	_, err := remit.Call(ctx, l.space, from, remittance{to, amount})
	return err
}

func (l messageLedger) Balance(ctx context.Context, key string) (int64, error) {
	return balance.Call(ctx, l.space, key, struct{}{})
}
