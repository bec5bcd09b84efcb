package chaos

import (
	"fmt"
	"sync"
	"time"
)

// Each deposit into an account has an amount of its own: the next power of four. So a balance, read
// in base four, says how many times each was applied, even if its caller never found out.
const (
	bitsPerDeposit = 2
	maxDeposits    = 63 / bitsPerDeposit
	// maxCalls bounds a history, reads included.
	maxCalls = 4 * maxDeposits
)

func timesApplied(balance, amount int64) int64 { return balance / amount % (1 << bitsPerDeposit) }

// outcome is what a caller was told.
type outcome uint8

const (
	acknowledged outcome = iota
	notApplied
	unknown
	outcomes
)

// call is a deposit or, if its amount is zero, a read.
type call struct {
	caller     int
	amount     int64
	start, end time.Duration
	outcome    outcome
	balance    int64
}

// account is one key and its history.
type account struct {
	key string

	mu              sync.Mutex
	begun, deposits int
	calls           []call
}

// admit makes room for a call, and returns its amount. It returns false if the account is full.
func (a *account) admit(deposit bool) (amount int64, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.begun == maxCalls || deposit && a.deposits == maxDeposits {
		return 0, false
	}
	a.begun++
	if deposit {
		amount = 1 << (bitsPerDeposit * a.deposits)
		a.deposits++
	}
	return amount, true
}

func (a *account) record(c call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, c)
}

// depositNumbers spells out a balance as the deposits that make it up.
func depositNumbers(balance int64) string {
	numbers := []int{}
	for i := range maxDeposits {
		for range timesApplied(balance, 1<<(bitsPerDeposit*i)) {
			numbers = append(numbers, i)
		}
	}
	return fmt.Sprint(numbers)
}
