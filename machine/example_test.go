package machine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

// A mailbox whose reader blocks until a timer has delivered the letter.
func Example() {
	m := machine.New("mail")
	posted, delivered := machine.NewValue[string](m, "posted"), machine.NewValue[string](m, "delivered")
	deliver := machine.NewTimer(m, "deliver", func(tx *machine.Tx) error {
		delivered.Set(tx, posted.Get(tx))
		return nil
	})
	post := machine.NewCommand(m, "post", func(tx *machine.Tx, letter string) (struct{}, error) {
		posted.Set(tx, letter)
		deliver.Set(tx, tx.Now().Add(time.Hour))
		return struct{}{}, nil
	})
	read := machine.NewQuery(m, "read", func(v *machine.View, _ struct{}) (string, error) {
		if letter, ok := delivered.Lookup(v); ok {
			return letter, nil
		}
		return "", v.Wait(time.Time{})
	})

	ctx, space := context.Background(), machinetest.New(new(testing.T), m) // or a client's Space
	if _, err := post.Call(ctx, space, "alice", "hello"); err != nil {
		panic(err)
	}
	go space.Advance(time.Hour)
	fmt.Println(read.Call(ctx, space, "alice", struct{}{}))
	// Output: hello <nil>
}
