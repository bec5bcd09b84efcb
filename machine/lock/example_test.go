package lock_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/lock"
	"github.com/shardd/shardd/machine/machinetest"
)

func ExampleLocks_Run() {
	locks := lock.NewLocks(machinetest.New(new(testing.T), lock.Machine)) // or a client's Space
	err := locks.Run(context.Background(), "report", time.Minute, func(ctx context.Context, token uint64) error {
		fmt.Println("working with token", token)
		_, err := locks.TryAcquire(ctx, "report", time.Minute)
		fmt.Println("anyone else:", err)
		return nil
	})
	fmt.Println(err)
	// Output:
	// working with token 1
	// anyone else: lock is held
	// <nil>
}

// With an idempotency key, a caller that has lost its token gets the same one again. Renew then tells
// whether it still holds the lock.
func ExampleLocks_TryAcquire() {
	ctx, locks := context.Background(), lock.NewLocks(machinetest.New(new(testing.T), lock.Machine))
	for range 2 {
		token, err := locks.TryAcquire(ctx, "report", time.Minute, machine.IdempotencyKey("run-17"))
		if err != nil {
			panic(err)
		}
		fmt.Println(token, locks.Renew(ctx, "report", token))
	}
	// Output:
	// 1 <nil>
	// 1 <nil>
}
