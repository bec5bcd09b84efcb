package meter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/lock"
)

// The spaces that a Load calls are each named after their machine.
const (
	Space     = "meter"
	KVSpace   = "kv"
	LockSpace = "lock"
)

const (
	// Counters has a letter for each key that a Load adds to.
	Counters = "abcdefgh"
	// rest is the time between one caller's calls. It leaves the nodes most of a small machine.
	rest = 15 * time.Millisecond
	// One addition in keyedEvery has an idempotency key.
	keyedEvery = 4
	// maxReplayed bounds the additions that a caller keeps for replays. It keeps its earliest.
	maxReplayed = 256
	// maxAlarm is longer than a step of an upgrade takes, so timers are pending across every step.
	maxAlarm = 5 * time.Second
	// shortLife lets keys and locks run out between one call and the next few.
	shortLife = 100 * time.Millisecond
)

// A Receipt is an acknowledged command.
type Receipt struct {
	Key string
	// Count is what an Add returned, or zero for an Arm.
	Count int64
	// IdempotencyKey is that of an Add, if it had one.
	IdempotencyKey string
}

// one is the argument of every Add of a Load.
func one() Addition { return Addition{Note: "<café> & \u2028", By: 1} }

// Replay sends an Add again under its idempotency key, and fails unless that gives the first result.
func (r Receipt) Replay(ctx context.Context, space *client.Space) error {
	count, err := Add.Call(ctx, space, r.Key, one(), machine.IdempotencyKey(r.IdempotencyKey))
	if err != nil {
		return fmt.Errorf("the replay of %+v failed: %w", r, err)
	}
	if count != r.Count {
		return fmt.Errorf("the replay of %+v returned %d", r, count)
	}
	return nil
}

// A Load calls a cluster steadily. Its calls have all the time that they need, so none may fail.
type Load struct {
	Client *client.Client
	// Name sets this load's timers and idempotency keys apart from another's.
	Name string
	// Report takes each Receipt, from many goroutines.
	Report func(Receipt)
}

// A caller makes its nth call.
type caller func(ctx context.Context, n int) error

// Run calls until stop is closed, and sees the last calls to their end. It returns the first failure.
func (l Load) Run(ctx context.Context, stop <-chan struct{}) error {
	callers := []caller{l.arm, l.expire, l.locker()}
	for _, key := range Counters {
		callers = append(callers, l.adder(string(key)))
	}
	running, ctx := errgroup.WithContext(ctx)
	for _, call := range callers {
		running.Go(func() error {
			for n := 0; ; n++ {
				if err := call(ctx, n); err != nil {
					return err
				}
				select {
				case <-stop:
					return nil
				case <-time.After(rest):
				}
			}
		})
	}
	return running.Wait()
}

// adder adds to one counter. After each addition with an idempotency key it replays an earlier one.
func (l Load) adder(key string) caller {
	space := l.Client.Space(Space)
	var keyed []Receipt
	return func(ctx context.Context, n int) (err error) {
		receipt := Receipt{Key: key}
		var options []machine.Option
		if n%keyedEvery == 0 {
			receipt.IdempotencyKey = fmt.Sprint(l.Name, "-", n)
			options = append(options, machine.IdempotencyKey(receipt.IdempotencyKey))
		}
		receipt.Count, err = Add.Call(ctx, space, key, one(), options...)
		if err != nil {
			return fmt.Errorf("an addition to %q failed: %w", key, err)
		}
		l.Report(receipt)
		if receipt.IdempotencyKey == "" {
			return nil
		}
		if len(keyed) < maxReplayed {
			keyed = append(keyed, receipt)
		}
		return keyed[rand.IntN(len(keyed))].Replay(ctx, space)
	}
}

// arm sets the timer of a new key.
func (l Load) arm(ctx context.Context, n int) error {
	key := fmt.Sprintf("%c/%s-%d", Counters[n%len(Counters)], l.Name, n)
	if _, err := Arm.Call(ctx, l.Client.Space(Space), key, rand.Int64N(maxAlarm.Milliseconds())); err != nil {
		return fmt.Errorf("cannot arm %q: %w", key, err)
	}
	l.Report(Receipt{Key: key})
	return nil
}

// expire writes and reads keys at about the time that they run out. Builds that disagree on that
// moment make replicas that differ.
func (l Load) expire(ctx context.Context, _ int) (err error) {
	store, key := kv.NewStore(l.Client.Space(KVSpace)), fmt.Sprint("brief-", rand.IntN(4))
	switch rand.IntN(3) {
	case 0:
		_, err = store.PutTTL(ctx, key, []byte("0"), shortLife)
	case 1:
		_, err = store.Incr(ctx, key, 1)
	default:
		_, err = store.Get(ctx, key)
	}
	if err != nil && !errors.Is(err, kv.ErrNotFound) {
		return fmt.Errorf("a call on %q failed: %w", key, err)
	}
	return nil
}

// locker takes a lock whenever it has run out, and checks that the fencing tokens rise.
func (l Load) locker() caller {
	locks := lock.NewLocks(l.Client.Space(LockSpace))
	var latest uint64
	return func(ctx context.Context, _ int) error {
		token, err := locks.TryAcquire(ctx, "contested", max(shortLife, lock.MinTTL))
		switch {
		case errors.Is(err, lock.ErrHeld):
			return nil
		case err != nil:
			return fmt.Errorf("cannot try the lock: %w", err)
		case token <= latest:
			return fmt.Errorf("the lock gave token %d after %d", token, latest)
		}
		latest = token
		return nil
	}
}
