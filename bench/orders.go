package main

import (
	"context"
	"encoding/binary"
	"encoding/hex"

	"github.com/shardd/shardd/machine"
)

const ordersName = "orders"

// orders is a machine as a user would first write one: plain structs, which travel and are stored
// as JSON, and a command that reads before it writes.
var (
	orders       = machine.New(ordersName)
	accountField = machine.NewValue[account](orders, "account")

	placeOrder = machine.NewCommand(orders, "place", func(tx *machine.Tx, o order) (int, error) {
		placed := accountField.Get(tx).Placed + 1
		accountField.Set(tx, account{Placed: placed, Last: o})
		return placed, nil
	})
	lastOrder = machine.NewQuery(orders, "last", func(v *machine.View, _ struct{}) (order, error) {
		return accountField.Get(v).Last, nil
	})
)

type account struct {
	Placed int
	Last   order
}

type order struct {
	ID       uint64
	Customer string
	Note     []byte
}

// orderStore makes an order of each value, which has at least 24 bytes.
type orderStore struct{ space machine.Caller }

func (s orderStore) Write(ctx context.Context, key string, value []byte) error {
	_, err := placeOrder.Call(ctx, s.space, key, order{binary.BigEndian.Uint64(value), hex.EncodeToString(value[8:24]), value[24:]})
	return err
}

func (s orderStore) Read(ctx context.Context, key string) ([]byte, error) {
	o, err := lastOrder.Call(ctx, s.space, key, struct{}{})
	if err != nil {
		return nil, err
	}
	value, err := hex.AppendDecode(binary.BigEndian.AppendUint64(nil, o.ID), []byte(o.Customer))
	return append(value, o.Note...), err
}
