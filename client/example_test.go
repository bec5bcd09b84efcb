package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/scratch"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

// A command fails in one of three ways, and only one of them leaves a doubt.
func Example() {
	address, stop := scratch.Cluster() // or `shardd dev`, at 127.0.0.1:7401
	defer stop()

	ctx := context.Background()
	c, err := client.Dial(ctx, client.Config{Endpoints: []string{address}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	count := func(space, visit string) {
		switch sum, err := kv.NewStore(c.Space(space)).Incr(ctx, "visits", 1, machine.IdempotencyKey(visit)); {
		case err == nil:
			fmt.Println(visit, "is number", sum)
		case errors.Is(err, client.ErrNotApplied):
			fmt.Println(visit, "was not counted")
		case errors.Is(err, client.ErrUnknownOutcome):
			fmt.Println(visit, "may have been counted: repeat it with the same idempotency key")
		default:
			fmt.Println("the machine refused:", err)
		}
	}
	count("kv", "visit-a")
	count("kv", "visit-b")
	count("kv", "visit-a")
	count("no-such-space", "visit-c")
	// Output:
	// visit-a is number 1
	// visit-b is number 2
	// visit-a is number 1
	// visit-c was not counted
}

func ExampleAdmin_Split() {
	address, stop := scratch.Cluster()
	defer stop()

	ctx := context.Background()
	c, err := client.Dial(ctx, client.Config{Endpoints: []string{address}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	admin := c.Admin()
	shards, err := admin.Shards(ctx, &sharddpb.ListShardsRequest{Space: "kv"})
	if err != nil {
		log.Fatal(err)
	}
	op, err := admin.Split(ctx, &sharddpb.SplitRequest{Shard: shards[0].GetId(), At: []byte("m")})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := admin.Wait(ctx, op.GetId(), nil); err != nil {
		log.Fatal(err)
	}
	if shards, err = admin.Shards(ctx, &sharddpb.ListShardsRequest{Space: "kv"}); err != nil {
		log.Fatal(err)
	}
	for _, shard := range shards {
		fmt.Printf("%q to %q\n", shard.GetStart(), shard.GetEnd())
	}
	// Output:
	// "" to "m"
	// "m" to ""
}

// A space is backed up, and restored beside itself under another name.
func ExampleAdmin_Backup() {
	address, stop := scratch.Cluster()
	defer stop()
	dir, err := os.MkdirTemp("", "backup")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	c, err := client.Dial(ctx, client.Config{Endpoints: []string{address}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if _, err := kv.NewStore(c.Space("kv")).Put(ctx, "greeting", []byte("hello")); err != nil {
		log.Fatal(err)
	}
	if _, err := c.Admin().Backup(ctx, dir, client.BackupOptions{Space: "kv"}); err != nil {
		log.Fatal(err)
	}
	if _, err := c.Admin().Restore(ctx, dir, client.RestoreOptions{Space: "kv", As: "copy"}); err != nil {
		log.Fatal(err)
	}
	entry, err := kv.NewStore(c.Space("copy")).Get(ctx, "greeting")
	fmt.Println(string(entry.Value), err)
	// Output: hello <nil>
}
