package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine"
)

const (
	// The callers share a few clients, whose ideas of who leads can differ.
	callers = 48
	clients = 4
	// openAccounts is small, so that calls meet on an account.
	openAccounts = 16
	// One caller in patientEvery has time to spare, and must never fail. The others give up after at
	// most maxHaste, which yields unknown outcomes and keeps calls coming during a fault.
	patientEvery = 4
	maxHaste     = 2 * electionTimeout
)

// load is one round's calls.
type load struct {
	round   int
	began   time.Time
	limiter *rate.Limiter

	stopping atomic.Bool
	// deposits and reads count the calls that have ended, by outcome.
	deposits, reads [outcomes]atomic.Int64

	mu       sync.Mutex
	open     [openAccounts]*account
	accounts []*account
}

func (l *load) now() time.Duration { return time.Since(l.began) }

// randomPrefix spreads accounts, and splits, evenly over a range space.
func randomPrefix(random *rand.Rand) string { return fmt.Sprintf("%04x", random.IntN(1<<16)) }

// admit returns an account with room for a call, and the call's amount.
func (l *load) admit(random *rand.Rand) (*account, int64) {
	slot, deposit := random.IntN(openAccounts), random.IntN(2) == 0
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if a := l.open[slot]; a != nil {
			if amount, ok := a.admit(deposit); ok {
				return a, amount
			}
		}
		l.open[slot] = &account{key: fmt.Sprintf("%s-%d-%d", randomPrefix(random), l.round, len(l.accounts))}
		l.accounts = append(l.accounts, l.open[slot])
	}
}

// work is one caller. It returns when the load is stopping, or at an error that is not allowed.
func (l *load) work(ctx context.Context, caller int, space *client.Space, random *rand.Rand) error {
	patient := caller/clients%patientEvery == 0
	for !l.stopping.Load() {
		// The limiter's Wait would fail ahead of the round's deadline, and so hide what the round is stuck on.
		if err := sleep(ctx, l.limiter.Reserve().Delay()); err != nil {
			return err
		}
		timeout := roundLimit
		if !patient {
			// Halving at random also gives timeouts near the time that a healthy call takes.
			timeout = maxHaste >> random.IntN(10)
		}
		a, amount := l.admit(random)
		c := call{caller: caller, amount: amount, start: l.now()}
		var err error
		c.balance, err = send(ctx, timeout, space, a.key, amount, random)
		c.end = l.now()

		refused, uncertain := errors.Is(err, client.ErrNotApplied), errors.Is(err, client.ErrUnknownOutcome)
		switch {
		case err == nil:
		case patient || !errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("a call on account %q with %v to spend failed after %v: %w", a.key, timeout, c.end-c.start, err)
		case refused && !uncertain:
			c.outcome = notApplied
		case uncertain && !refused && amount != 0:
			c.outcome = unknown
		default:
			return fmt.Errorf("a call on account %q with amount %d ended in the wrong kind of error: %w", a.key, amount, err)
		}
		a.record(c)
		if amount != 0 {
			l.deposits[c.outcome].Add(1)
		} else {
			l.reads[c.outcome].Add(1)
		}
	}
	return nil
}

func send(ctx context.Context, timeout time.Duration, space *client.Space, key string, amount int64, random *rand.Rand) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if amount != 0 {
		return bank.Deposit.Call(ctx, space, key, amount)
	}
	modes := [...]machine.Consistency{machine.Linearizable, machine.Linearizable, machine.Linearizable, machine.Log}
	return bank.Balance.Call(ctx, space, key, struct{}{}, machine.Read(modes[random.IntN(len(modes))]))
}

// audit reads every balance in the space.
func (l *load) audit(ctx context.Context, space *client.Space) (audit, error) {
	found := audit{balances: map[string]int64{}, start: l.now()}
	for row, err := range bank.Balance.Scan(ctx, space, machine.Keys{}, struct{}{}) {
		if err != nil {
			return audit{}, fmt.Errorf("cannot scan the accounts: %w", err)
		}
		if _, repeated := found.balances[row.Key]; repeated {
			return audit{}, fmt.Errorf("a scan returned account %q twice", row.Key)
		}
		found.balances[row.Key] = row.Result
	}
	found.end = l.now()
	return found, nil
}
