package kv_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/machinetest"
)

func ExampleStore_Watch() {
	space := machinetest.New(new(testing.T), kv.Machine) // or a client's Space
	ctx, store := context.Background(), kv.NewStore(space)
	if _, err := store.PutTTL(ctx, "session", []byte("alice"), time.Hour); err != nil {
		panic(err)
	}
	for entry, err := range store.Watch(ctx, "session") {
		if err != nil {
			panic(err)
		}
		if entry.Revision == 0 {
			fmt.Println("expired")
			break
		}
		fmt.Printf("%s\n", entry.Value)
		space.Advance(time.Hour)
	}
	// Output:
	// alice
	// expired
}
