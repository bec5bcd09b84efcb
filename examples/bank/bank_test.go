package bank_test

import (
	"errors"
	"math"
	"testing"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine/machinetest"
)

func TestARefusedDepositLeavesTheBalance(t *testing.T) {
	accounts := machinetest.New(t, bank.Machine)
	for _, step := range []struct {
		amount, balance int64
		err             error
	}{
		{-1, 0, bank.ErrFunds},
		{50, 50, nil},
		{-51, 50, bank.ErrFunds},
		{math.MaxInt64, 50, bank.ErrOverflow},
		{-50, 0, nil},
	} {
		if _, err := bank.Deposit.Call(t.Context(), accounts, "alice", step.amount); !errors.Is(err, step.err) {
			t.Errorf("deposit %d: got error %v, want %v", step.amount, err, step.err)
		}
		if got, err := bank.Balance.Call(t.Context(), accounts, "alice", struct{}{}); err != nil || got != step.balance {
			t.Errorf("after deposit %d: got %d, %v; want %d", step.amount, got, err, step.balance)
		}
	}
}
