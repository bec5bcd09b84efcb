package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/tests/chaos/books"
)

const (
	// Each client has one teller who gives up soon, and two with time to spare, who must never fail.
	tellers = 3 * clients
	// bankAccounts is small enough that transactions often meet.
	bankAccounts = 24
	// hashedSpace holds half of the accounts, and loadedSpace the others.
	hashedSpace = "savings"
)

func bankSpaces() []string { return []string{loadedSpace, hashedSpace} }

// branch is the bank of one round: its accounts, and what its tellers share.
type branch struct {
	accounts []books.Name
	history  history
	stopping atomic.Bool

	mu sync.Mutex
	// counts has the deals that succeeded, and some other events, by name.
	counts map[string]int
}

func newBranch(random *rand.Rand) *branch {
	b := &branch{history: history{began: time.Now()}, counts: map[string]int{}}
	for i := range bankAccounts {
		b.accounts = append(b.accounts, books.Name{Space: bankSpaces()[i%2], Key: fmt.Sprint(randomPrefix(random), "-", i)})
	}
	return b
}

func (b *branch) count(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts[name]++
}

func (b *branch) counted() map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.counts)
}

// awaitBusiness waits until deals of every kind have succeeded anew.
func (b *branch) awaitBusiness(ctx context.Context) error {
	before := b.counted()
	return proctest.Await(ctx, "business of every kind", func() error {
		now := b.counted()
		for _, d := range deals() {
			if now[d.name] == before[d.name] {
				return fmt.Errorf("no %s have succeeded", d.name)
			}
		}
		return nil
	})
}

// work makes deals until the branch is stopping, or until an error that is not allowed.
func (t *teller) work(ctx context.Context, limiter *rate.Limiter, patient bool) error {
	var cards deck[deal]
	for !t.stopping.Load() {
		if err := sleep(ctx, limiter.Reserve().Delay()); err != nil {
			return err
		}
		next, timeout := cards.deal(t.random, weightedDeals), roundLimit
		if !patient {
			timeout = maxHaste >> t.random.IntN(8)
		}
		hurried, cancel := context.WithTimeout(ctx, timeout)
		err := next.do(t, hurried)
		cancel()

		refused, uncertain := errors.Is(err, client.ErrNotApplied), errors.Is(err, client.ErrUnknownOutcome)
		switch {
		case err == nil:
			t.count(next.name)
		case errors.Is(err, errGivenUp):
			t.count("transfers that gave up")
		case patient || !errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("one of the %s, with %v to spend, failed: %w", next.name, timeout, err)
		case refused == uncertain:
			return fmt.Errorf("one of the %s ended in the wrong kind of error: %w", next.name, err)
		case refused:
			t.count("deals not applied")
		default:
			t.count("deals of unknown outcome")
		}
	}
	return nil
}

// awaitSettled audits until every payment has arrived, and returns the last sheet. No message may be left for an operator.
func (t *teller) awaitSettled(ctx context.Context) (sheet balanceSheet, _ error) {
	var failure error
	err := proctest.Await(ctx, "every payment to arrive", func() error {
		sheet, failure = t.audit(ctx)
		if failure != nil {
			return nil // Waiting cannot mend it.
		}
		return sheet.checkSettled()
	})
	if err := errors.Join(err, failure); err != nil {
		return nil, err
	}
	return sheet, proctest.Await(ctx, "no message to be overdue or failed", func() error {
		stuck, err := t.client.Admin().Messages(ctx, "")
		if len(stuck.GetMessages()) > 0 {
			return fmt.Errorf("these are: %v", stuck.GetMessages())
		}
		return err
	})
}
