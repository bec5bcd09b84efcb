package node_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

// A program with a node inside it, run twice on one directory. For a cluster, give each instance its
// own Name and Listen, and all of them the same Join.
func ExampleStart() {
	dir, err := os.MkdirTemp("", "bank")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	for range 2 {
		n, err := node.Start(ctx, node.Config{
			Name: "n1", Data: dir, Listen: "127.0.0.1:0",
			Machines: []*machine.Machine{bank.Machine}, Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Fatal(err)
		}
		// These two change something only the first time.
		c := n.Client()
		if _, err := c.Admin().Init(ctx, client.InitOptions{Nodes: 1}); err != nil {
			log.Fatal(err)
		}
		if err := c.Admin().EnsureSpace(ctx, &sharddpb.CreateSpaceRequest{Name: "accounts", Machine: "bank"}); err != nil {
			log.Fatal(err)
		}
		fmt.Println(bank.Deposit.Call(ctx, c.Space("accounts"), "alice", 50))
		if err := n.Close(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 50 <nil>
	// 100 <nil>
}
