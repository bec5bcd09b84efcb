package machinetest_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/machinetest"
)

func ExampleSpace_Advance() {
	t := new(testing.T) // in a test, its own
	space := machinetest.New(t, kv.Machine)
	ctx, store := context.Background(), kv.NewStore(space)
	if _, err := store.PutTTL(ctx, "session", []byte("alice"), time.Hour); err != nil {
		log.Fatal(err)
	}
	for range 2 {
		space.Advance(45 * time.Minute)
		_, err := store.Get(ctx, "session")
		fmt.Println(space.Now().Format(time.TimeOnly), err)
	}
	// Output:
	// 00:45:00 <nil>
	// 01:30:00 key not found
}

// Three users deposit at once while nodes crash and shards split, and each deposit counts once.
func ExampleSimulate() {
	var t *testing.T // the test's own, without which this cannot run
	machinetest.Simulate(t, bank.Machine, func(t *testing.T, accounts *machinetest.Cluster) {
		for range 3 {
			accounts.Go(func() {
				for range 10 {
					if _, err := bank.Deposit.Call(t.Context(), accounts, "alice", 1); err != nil {
						t.Fatal(err)
					}
				}
			})
		}
		accounts.Wait()
		if sum, err := bank.Balance.Call(t.Context(), accounts, "alice", struct{}{}); err != nil || sum != 30 {
			t.Fatalf("got %d, %v; want 30", sum, err)
		}
	})
}
