package shop_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/examples/shop"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

func spaces() machinetest.Spaces {
	return machinetest.Spaces{
		shop.AccountSpace: bank.Machine, shop.StockSpace: shop.Stock, shop.OrderSpace: shop.Orders, shop.CustomerSpace: shop.Customers,
	}
}

// add gives alice money and the shop tea, and returns how much there then is of each.
func add(t *testing.T, s machine.Transactor, money int64, tea int) (balance int64, left int) {
	t.Helper()
	err := s.Transact(t.Context(), func(tx machine.Txn) (err error) {
		balance, err = bank.Deposit.Call(t.Context(), tx.Space(shop.AccountSpace), "alice", money)
		if err == nil {
			left, err = shop.Restock.Call(t.Context(), tx.Space(shop.StockSpace), "tea", tea)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return balance, left
}

func wantBooks(t *testing.T, s machine.Transactor, customers machine.Caller, money int64, tea int, orders ...string) {
	t.Helper()
	if balance, left := add(t, s, 0, 0); balance != money || left != tea {
		t.Errorf("alice has %d and the shop %d tea, want %d and %d", balance, left, money, tea)
	}
	if got, err := shop.OrdersOf.Call(t.Context(), customers, "alice", struct{}{}); err != nil || !slices.Equal(got, orders) {
		t.Errorf("alice's orders are %q, %v; want %q", got, err, orders)
	}
}

func tea(count int, price int64) shop.Order {
	return shop.Order{Customer: "alice", Item: "tea", Count: count, Price: price}
}

func TestAnOrderIsPlacedAndCancelledWhole(t *testing.T) {
	s := machinetest.NewSpaces(t, spaces())
	customers := s.Space(shop.CustomerSpace)
	want := func(err, wanted error) {
		t.Helper()
		if !errors.Is(err, wanted) {
			t.Fatalf("got error %v, want %v", err, wanted)
		}
	}
	add(t, s, 100, 5)
	want(shop.Place(t.Context(), s, "1", tea(2, 30)), nil)
	want(shop.Place(t.Context(), s, "1", tea(1, 10)), shop.ErrPlaced)
	want(shop.Place(t.Context(), s, "2", tea(4, 10)), shop.ErrSoldOut)
	want(shop.Place(t.Context(), s, "2", tea(1, 71)), bank.ErrFunds)
	want(shop.Cancel(t.Context(), s, "2"), shop.ErrNoOrder)
	if shop.Place(t.Context(), s, "2", tea(-1, 10)) == nil || shop.Place(t.Context(), s, "2", tea(1, -10)) == nil {
		t.Error("an order with a negative count or price was placed")
	}
	wantBooks(t, s, customers, 70, 3, "1")

	want(shop.Cancel(t.Context(), s, "1"), nil)
	want(shop.Cancel(t.Context(), s, "1"), shop.ErrNoOrder)
	wantBooks(t, s, customers, 100, 5)
	want(shop.Place(t.Context(), s, "1", tea(5, 100)), nil)
	wantBooks(t, s, customers, 0, 0, "1")
}

func TestTheLastItemsAreSoldOnce(t *testing.T) {
	t.Setenv("MACHINETEST_SEEDS", cmp.Or(os.Getenv("MACHINETEST_SEEDS"), "1")) // One seed keeps the usual run short.
	machinetest.SimulateSpaces(t, spaces(), func(t *testing.T, c *machinetest.Cluster) {
		add(t, c, 100, 4)
		var placed []string
		for i := range 6 {
			c.Go(func() {
				if err := shop.Place(t.Context(), c, fmt.Sprint(i), tea(1, 10)); err == nil {
					placed = append(placed, fmt.Sprint(i))
				} else if !errors.Is(err, shop.ErrSoldOut) {
					t.Fatal(err)
				}
			})
		}
		c.Wait()
		if err := shop.Cancel(t.Context(), c, placed[0]); err != nil {
			t.Fatal(err)
		}
		c.Sleep(time.Hour) // The index follows a moment behind.
		wantBooks(t, c, c.Space(shop.CustomerSpace), 70, 1, slices.Sorted(slices.Values(placed[1:]))...)
	})
}
