package chaos

import (
	"context"
	"errors"
	"os"

	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// startOn starts a process in the place of a node that is down, on another directory or, if that is
// unset, on an empty one.
func (b *bungler) startOn(n *proctest.Node, dataDir string) error {
	_, err := b.cluster.StartStray(proctest.Mistake{Binary: n.Binary, Name: n.Name, DataDir: dataDir, Address: n.Address})
	return err
}

// missMounts starts from one to all of a shard's nodes on empty directories.
func (b *bungler) missMounts(ctx context.Context, nodes []*proctest.Node) error {
	for _, n := range nodes[:1+b.random.IntN(replicas)] {
		b.journal.Printf("start %s on an empty directory", n.Name)
		n.Kill()
		if err := b.startOn(n, ""); err != nil {
			return err
		}
	}
	return b.overlook(ctx)
}

// swapDirectories starts two nodes on each other's directories.
func (b *bungler) swapDirectories(ctx context.Context, nodes []*proctest.Node) error {
	one, other := nodes[0], nodes[1]
	one.Kill()
	other.Kill()
	if err := errors.Join(b.startOn(one, other.DataDir()), b.startOn(other, one.DataDir())); err != nil {
		return err
	}
	return b.overlook(ctx)
}

// useForeignDirectory starts n1 on the directory of another cluster's n1. That has a space of the same
// name as the one under load, so it would acknowledge the deposits of a client that trusted it.
func (b *bungler) useForeignDirectory(ctx context.Context, _ []*proctest.Node) error {
	n1 := b.cluster.Nodes[0]
	dir, err := os.MkdirTemp(b.dir, "foreign-")
	if err != nil {
		return err
	}
	options := proctest.Options{Binary: n1.Binary, Dir: dir, Nodes: 1, ElectionTimeout: electionTimeout}
	foreign, err := proctest.Start(ctx, options)
	if err != nil {
		return err
	}
	request := &sharddpb.CreateSpaceRequest{Name: loadedSpace, Machine: "bank"}
	if err := errors.Join(foreign.Client.Admin().EnsureSpace(ctx, request), foreign.Close()); err != nil {
		return err
	}
	n1.Kill()
	if err := b.startOn(n1, foreign.Nodes[0].DataDir()); err != nil {
		return err
	}
	return b.overlook(ctx)
}

// useOlderDirectory starts a node on an earlier copy of its directory, when the only other replica of a
// shard that is up has missed the latest writes too. Together they would elect a leader that lacks those.
func (b *bungler) useOlderDirectory(ctx context.Context, nodes []*proctest.Node) error {
	copied, lagging, current := nodes[0], nodes[1], nodes[2]
	older, err := os.MkdirTemp(b.dir, "older-")
	if err != nil {
		return err
	}
	copied.Kill()
	if err := errors.Join(os.CopyFS(older, os.DirFS(copied.DataDir())), copied.Start(ctx)); err != nil {
		return err
	}
	if err := b.cluster.Settle(ctx); err != nil {
		return err
	}
	lagging.Kill()
	if err := sleep(ctx, minUnnoticed); err != nil {
		return err
	}

	b.journal.Printf("start %s on the older copy", copied.Name)
	copied.Kill()
	current.Kill()
	if err := errors.Join(b.startOn(copied, older), lagging.Start(ctx)); err != nil {
		return err
	}
	return b.overlook(ctx)
}

// startNamesakes starts empty nodes under the names of a shard's nodes, at other addresses. It then
// restarts the real ones in turn, each slowly enough to pass for dead.
func (b *bungler) startNamesakes(ctx context.Context, nodes []*proctest.Node) error {
	for _, n := range nodes[:replicas] {
		if _, err := b.cluster.StartStray(proctest.Mistake{Binary: n.Binary, Name: n.Name}); err != nil {
			return err
		}
	}
	for _, n := range nodes[:replicas] {
		b.journal.Printf("restart %s beside its namesake", n.Name)
		if err := errors.Join(n.Terminate(ctx), b.overlook(ctx), n.Start(ctx)); err != nil {
			return err
		}
	}
	return nil
}
