// Package scratch gives the runnable examples a cluster to call.
package scratch

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

// Cluster starts one node on loopback, with a space named "kv" and one named after each machine, as
// `shardd dev` has. stop deletes it. Both panic if they fail, since an example has no testing.T.
func Cluster(machines ...*machine.Machine) (address string, stop func()) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shardd-example")
	check(err)
	n, err := node.Start(ctx, node.Config{Name: "n1", Data: dir, Listen: "127.0.0.1:0", Machines: machines, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	admin := n.Client().Admin()
	_, err = admin.Init(ctx, client.InitOptions{Nodes: 1})
	check(err)
	check(admin.EnsureSpace(ctx, &sharddpb.CreateSpaceRequest{Name: "kv"}))
	for _, m := range machines {
		check(admin.EnsureSpace(ctx, &sharddpb.CreateSpaceRequest{Name: m.Name(), Machine: m.Name()}))
	}
	return n.Address(), func() { check(errors.Join(n.Close(), os.RemoveAll(dir))) }
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
