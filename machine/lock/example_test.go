package lock_test

import (
	"context"
	"fmt"
	"testing"
	"time"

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
