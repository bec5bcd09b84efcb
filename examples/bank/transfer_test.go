package bank_test

import (
	"cmp"
	"errors"
	"math"
	"os"
	"testing"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

func open(t *testing.T, accounts machine.Caller, balances map[string]int64, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := bank.Deposit.Call(t.Context(), accounts, name, balances[name]); err != nil {
			t.Fatal(err)
		}
	}
}

func wantBalances(t *testing.T, accounts machine.Caller, balances map[string]int64, names ...string) {
	t.Helper()
	for _, name := range names {
		if got, err := bank.Balance.Call(t.Context(), accounts, name, struct{}{}); err != nil || got != balances[name] {
			t.Errorf("%s has %d, %v; want %d", name, got, err, balances[name])
		}
	}
}

func TestATransferChangesBothAccountsOrNeither(t *testing.T) {
	accounts := machinetest.NewSpaces(t, machinetest.Spaces{"accounts": bank.Machine}).Space("accounts")
	open(t, accounts, map[string]int64{"alice": 100, "rich": math.MaxInt64}, "alice", "rich")
	for _, step := range []struct {
		to     string
		amount int64
		err    error
	}{
		{"bob", 30, nil},
		{"bob", 71, bank.ErrFunds},
		{"rich", 1, bank.ErrOverflow},
		{"rich", -5, bank.ErrNegative},
		{"alice", 70, nil},
	} {
		if err := bank.Transfer(t.Context(), accounts, "accounts", "alice", step.to, step.amount); !errors.Is(err, step.err) {
			t.Errorf("%d to %s: got error %v, want %v", step.amount, step.to, err, step.err)
		}
		wantBalances(t, accounts, map[string]int64{"alice": 70, "bob": 30, "rich": math.MaxInt64}, "alice", "bob", "rich")
	}
}

func TestTransfersInARingLoseNoMoney(t *testing.T) {
	t.Setenv("MACHINETEST_SEEDS", cmp.Or(os.Getenv("MACHINETEST_SEEDS"), "1")) // One seed keeps the usual run short.
	machinetest.SimulateSpaces(t, machinetest.Spaces{"accounts": bank.Machine}, func(t *testing.T, c *machinetest.Cluster) {
		names, balances := []string{"alice", "bob", "carol"}, map[string]int64{"alice": 50, "bob": 50, "carol": 50}
		open(t, c, balances, names...)
		for i, from := range names {
			c.Go(func() {
				to, amount := names[(i+1)%len(names)], int64(10*(i+1))
				for range 5 {
					if err := bank.Transfer(t.Context(), c, "accounts", from, to, amount); err == nil {
						balances[from] -= amount
						balances[to] += amount
					} else if !errors.Is(err, bank.ErrFunds) {
						t.Fatal(err)
					}
				}
			})
		}
		c.Wait()
		wantBalances(t, c, balances, names...)
	})
}
