package processes

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine/kv"
)

const (
	accounts            = 24
	depositorsByAccount = 4
	// A depositor's rest between calls leaves the nodes some of a small machine. A long one leaves
	// enough for several clusters.
	shortRest = 2 * time.Millisecond
	longRest  = 150 * time.Millisecond
)

func accountName(i int) string { return fmt.Sprintf("account-%02d", i) }

// A teller adds an amount to an account, and returns the balance. An amount of zero only asks for it.
type teller func(ctx context.Context, space *client.Space, account string, amount int64) (int64, error)

func bankTeller(ctx context.Context, space *client.Space, account string, amount int64) (int64, error) {
	if amount == 0 {
		return bank.Balance.Call(ctx, space, account, struct{}{})
	}
	return bank.Deposit.Call(ctx, space, account, amount)
}

func kvTeller(ctx context.Context, space *client.Space, account string, amount int64) (int64, error) {
	return kv.NewStore(space).Incr(ctx, account, amount)
}

// depositors pay 1 into each account again and again, with all the time that the test has. So any
// call that fails is a failure of the test.
type depositors struct {
	*rig
	space    *client.Space
	teller   teller
	rest     time.Duration
	stopping atomic.Bool
	running  sync.WaitGroup
	accounts [accounts]account
}

// account holds the balance that each acknowledged deposit returned.
type account struct {
	mu       sync.Mutex
	balances map[int64]bool
}

func (a *account) acknowledge(balance int64) (isNew bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	isNew = !a.balances[balance]
	a.balances[balance] = true
	return isNew
}

func (a *account) acknowledged() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return int64(len(a.balances))
}

func (r *rig) startDepositors(space *client.Space, teller teller, rest time.Duration) *depositors {
	d := &depositors{rig: r, space: space, teller: teller, rest: rest}
	for i := range d.accounts {
		d.accounts[i].balances = map[int64]bool{}
		for range depositorsByAccount {
			d.running.Go(func() { d.deposit(accountName(i), &d.accounts[i]) })
		}
	}
	r.t.Cleanup(d.running.Wait) // The test's context has ended by then.
	d.awaitProgress()
	return d
}

func (d *depositors) deposit(name string, a *account) {
	for ; !d.stopping.Load(); time.Sleep(d.rest) {
		balance, err := d.teller(d.ctx, d.space, name, 1)
		if err == nil && !a.acknowledge(balance) {
			err = fmt.Errorf("an earlier one returned %d too, so one of them was lost", balance)
		}
		if err != nil {
			if context.Cause(d.t.Context()) == nil {
				d.t.Errorf("a deposit into %s failed: %v", name, err)
			}
			return
		}
	}
}

// awaitProgress returns once every account has taken more deposits than can have been under way.
func (d *depositors) awaitProgress() {
	d.t.Helper()
	var before [accounts]int64
	for i := range d.accounts {
		before[i] = d.accounts[i].acknowledged()
	}
	for i := range d.accounts {
		d.await("deposits into "+accountName(i), func() error {
			if more := d.accounts[i].acknowledged() - before[i]; more < 5*depositorsByAccount {
				return fmt.Errorf("only %d more were acknowledged", more)
			}
			return nil
		})
	}
}

// audit stops the deposits, and checks through a new client that each is there exactly once.
func (d *depositors) audit(space string) {
	d.t.Helper()
	d.stopping.Store(true)
	d.running.Wait()
	auditor, err := d.Dial(d.ctx)
	d.must(err)
	defer auditor.Close()
	var total int64
	for i := range d.accounts {
		balance, err := d.teller(d.ctx, auditor.Space(space), accountName(i), 0)
		d.must(err)
		if want := d.accounts[i].acknowledged(); balance != want {
			d.t.Errorf("%s holds %d after %d acknowledged deposits of 1", accountName(i), balance, want)
		}
		total += balance
	}
	d.t.Logf("%d deposits", total)
}
