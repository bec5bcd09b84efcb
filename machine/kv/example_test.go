package kv_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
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

// Of two writers that have read the same revision, only the first succeeds.
func ExampleStore_PutIf() {
	ctx, store := context.Background(), kv.NewStore(machinetest.New(new(testing.T), kv.Machine))
	revision, err := store.Put(ctx, "owner", []byte("nobody"))
	if err != nil {
		panic(err)
	}
	for _, name := range []string{"alice", "bob"} {
		if _, err := store.PutIf(ctx, "owner", []byte(name), revision); errors.Is(err, kv.ErrRevision) {
			fmt.Println(name, "came too late")
		}
	}
	entry, err := store.Get(ctx, "owner")
	fmt.Println(string(entry.Value), err)
	// Output:
	// bob came too late
	// alice <nil>
}

func ExampleScan() {
	ctx, space := context.Background(), machinetest.New(new(testing.T), kv.Machine)
	for _, key := range []string{"user/bob", "group/staff", "user/alice"} {
		if _, err := kv.NewStore(space).Put(ctx, key, nil); err != nil {
			panic(err)
		}
	}
	for entry, err := range kv.Scan(ctx, space, machine.Prefix("user/")) {
		fmt.Println(entry.Key, err)
	}
	// Output:
	// user/alice <nil>
	// user/bob <nil>
}
