package main

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/bench/load"
)

// fakeLedger is a cluster whose transfers take 5 ms. The deposit follows the withdrawal after delay.
type fakeLedger struct {
	delay time.Duration
	// tenthTimes is how many times the tenth deposit is made.
	tenthTimes int64

	mu        sync.Mutex
	balances  map[string]int64
	transfers int
	messages  sync.WaitGroup
}

func (f *fakeLedger) Transfer(ctx context.Context, from, to string, amount int64) error {
	if from == to {
		return errors.New("a transfer needs two keys")
	}
	f.mu.Lock()
	f.balances[from] -= amount
	f.transfers++
	if f.transfers == 10 {
		amount *= f.tenthTimes
	}
	f.mu.Unlock()
	f.messages.Go(func() {
		time.Sleep(f.delay)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.balances[to] += amount
	})
	return sleep(ctx, 5*time.Millisecond)
}

func (f *fakeLedger) Balance(_ context.Context, key string) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.balances[key], nil
}

func (f *fakeLedger) driver() load.Driver {
	if f.delay > 0 {
		return load.NewMessageDriver(f)
	}
	return load.NewTransactionDriver(f)
}

func (f *fakeLedger) Close() error {
	f.messages.Wait()
	return nil
}

// runLedger runs a row on a virtual clock. In the row for messages, each takes 2 s to arrive.
func runLedger(t *testing.T, rowID string, tenthTimes int64) (m measurement, err error) {
	opts := mustParse(t, "-quick", "-rows", rowID, "-clients", "4", "-keys", "50", "-patience", "10s", "-dir", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		f := &fakeLedger{balances: map[string]int64{}, tenthTimes: tenthTimes}
		if opts.rows[0].shape.messages {
			f.delay = 2 * time.Second
		}
		m, err = runTrial(t.Context(), opts, opts.rows[0], faked{sharddSystem{}, f})
	})
	return m, err
}

func TestALostOrRepeatedDepositFailsTheRun(t *testing.T) {
	for _, row := range []string{"transactions", "contended", "lone-transaction", "messages"} {
		if _, err := runLedger(t, row, 1); err != nil {
			t.Errorf("%s, with each deposit made once: %v", row, err)
		}
		for _, times := range []int64{0, 2} {
			if _, err := runLedger(t, row, times); !errors.Is(err, load.ErrWrongBalance) {
				t.Errorf("%s, with a deposit made %d times: got %v", row, times, err)
			}
		}
	}
}

func TestTheRateOfMessagesCountsTheTimeToDrain(t *testing.T) {
	m, err := runLedger(t, "messages", 1)
	if got := rate.of(m); err != nil || got < 395 || got > 405 || (m.drained-2*time.Second).Abs() > 50*time.Millisecond {
		t.Errorf("got %v calls/s and %v to drain, %v; want 2 s of 800 a second, and 2 s more to drain", got, m.drained, err)
	}
}

func TestTheContendedRowHasFewerKeysThanWorkers(t *testing.T) {
	if r := mustParse(t, "-rows", "contended").rows[0]; r.data.Keys != 20 || r.pace.Workers != 64 {
		t.Errorf("got %d keys and %d workers", r.data.Keys, r.pace.Workers)
	}
}
