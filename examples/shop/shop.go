// Package shop takes orders across four spaces. A transaction pays for an order and takes its stock, and messages keep
// an index of each customer's orders.
package shop

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine"
)

// The spaces that a shop needs. The accounts are served by [bank.Machine], and each of the others by the machine of its name.
const (
	AccountSpace  = "accounts"
	StockSpace    = "stock"
	OrderSpace    = "orders"
	CustomerSpace = "customers"
)

// Stock has a key for each item.
var (
	Stock      = machine.New(StockSpace)
	onShelf    = machine.NewValue[int](Stock, "count")
	ErrSoldOut = machine.NewError(Stock, "sold out")
)

// Restock adds to an item's stock, or takes from it, and returns what is left.
var Restock = machine.NewCommand(Stock, "restock", func(tx *machine.Tx, count int) (int, error) {
	left := onShelf.Get(tx) + count
	if left < 0 {
		return 0, ErrSoldOut.With(tx.Key())
	}
	onShelf.Set(tx, left)
	return left, nil
})

// Order is one customer's purchase of one item.
type Order struct {
	Customer string `json:"customer"`
	Item     string `json:"item"`
	Count    int    `json:"count"`
	Price    int64  `json:"price"`
}

// Orders has a key for each order's ID.
var (
	Orders     = machine.New(OrderSpace)
	placed     = machine.NewValue[Order](Orders, "order")
	ErrPlaced  = machine.NewError(Orders, "the order has been placed already")
	ErrNoOrder = machine.NewError(Orders, "no such order")
)

// Record stores an order, and has it added to its customer's index.
var Record = machine.NewCommand(Orders, "record", func(tx *machine.Tx, order Order) (struct{}, error) {
	if tx.Revision() != 0 {
		return struct{}{}, ErrPlaced
	}
	placed.Set(tx, order)
	index.Send(tx, CustomerSpace, order.Customer, indexChange{Order: tx.Key(), Item: order.Item})
	return struct{}{}, nil
})

// Remove deletes an order, has it taken out of that index, and returns it. Messages between two keys keep their order,
// so this one cannot overtake the other.
var Remove = machine.NewCommand(Orders, "remove", func(tx *machine.Tx, _ struct{}) (Order, error) {
	if tx.Revision() == 0 {
		return Order{}, ErrNoOrder
	}
	order := placed.Get(tx)
	tx.DeleteKey()
	index.Send(tx, CustomerSpace, order.Customer, indexChange{Order: tx.Key(), Removed: true})
	return order, nil
})

// Customers has a key for each customer, with the item of each of their orders.
var (
	Customers = machine.New(CustomerSpace)
	items     = machine.NewTable[string, string](Customers, "orders")
)

type indexChange struct {
	Order, Item string
	Removed     bool
}

var index = machine.NewCommand(Customers, "index", func(tx *machine.Tx, change indexChange) (struct{}, error) {
	if change.Removed {
		items.Delete(tx, change.Order)
	} else {
		items.Set(tx, change.Order, change.Item)
	}
	return struct{}{}, nil
})

// OrdersOf returns the IDs of a customer's orders. It follows them a moment behind.
var OrdersOf = machine.NewQuery(Customers, "orders", func(v *machine.View, _ struct{}) ([]string, error) {
	ids := []string{}
	for id := range items.Ascend(v) {
		ids = append(ids, id)
	}
	return ids, nil
})

// Place records an order, takes its stock and charges its customer, all together or not at all.
func Place(ctx context.Context, shop machine.Transactor, id string, order Order) error {
	if order.Count <= 0 || order.Price < 0 {
		return fmt.Errorf("an order needs a count above zero and a price, not %d and %d", order.Count, order.Price)
	}
	return shop.Transact(ctx, func(t machine.Txn) error {
		if _, err := Record.Call(ctx, t.Space(OrderSpace), id, order); err != nil {
			return err
		}
		return settle(ctx, t, order, -1)
	})
}

// Cancel undoes an order in the same way.
func Cancel(ctx context.Context, shop machine.Transactor, id string) error {
	return shop.Transact(ctx, func(t machine.Txn) error {
		order, err := Remove.Call(ctx, t.Space(OrderSpace), id, struct{}{})
		if err != nil {
			return err
		}
		return settle(ctx, t, order, +1)
	})
}

// settle takes an order's stock and money if sign is negative, and otherwise gives them back.
func settle(ctx context.Context, t machine.Txn, order Order, sign int) error {
	if _, err := Restock.Call(ctx, t.Space(StockSpace), order.Item, sign*order.Count); err != nil {
		return err
	}
	_, err := bank.Deposit.Call(ctx, t.Space(AccountSpace), order.Customer, int64(sign)*order.Price)
	return err
}
