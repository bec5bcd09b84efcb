package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	remadeSpace   = "remade"
	remadeAccount = "account"
	// formerBalance is what the account holds when its space is dropped.
	formerBalance = 1000
)

// makeSpaceAgain drops a space while a majority of its one shard is cut off from the other nodes, and
// makes another of the same name. The cluster may put that off until the cut has healed. Once it has
// agreed, a deposit by a client that knows only the former shard must go to the new one.
func (b *bungler) makeSpaceAgain(ctx context.Context, _ []*proctest.Node) error {
	admin, finish := b.cluster.Client.Admin(), b.cluster.Finish(ctx)
	create := &sharddpb.CreateSpaceRequest{Name: remadeSpace, Machine: "bank", Replicas: replicas}
	drop := &sharddpb.DropSpaceRequest{Name: remadeSpace}
	ensure := func() error {
		return proctest.Await(ctx, "the space to be made", func() error { return admin.EnsureSpace(ctx, create) })
	}
	if err := ensure(); err != nil {
		return err
	}
	depositor, err := b.cluster.Dial(ctx)
	if err != nil {
		return err
	}
	defer depositor.Close()
	space := depositor.Space(remadeSpace)

	nodes, err := b.holdersFirst(ctx, remadeSpace)
	if err != nil {
		return err
	}
	isolated, others := nodes[:replicas/2+1], nodes[replicas/2+1:]
	b.journal.Printf("cut off %v", names(isolated))
	partition(isolated, others)
	// The client learns which of the isolated nodes leads.
	if err := b.overlook(ctx); err != nil {
		return err
	}
	if _, err := bank.Deposit.Call(ctx, space, remadeAccount, formerBalance); err != nil {
		return err
	}
	if err := b.dropWhileCut(ctx, drop); err != nil {
		return fmt.Errorf("cannot drop the space: %w", err)
	}

	hurried, cancel := context.WithTimeout(ctx, maxUnnoticed)
	defer cancel()
	if err := b.cluster.Finish(hurried)(admin.CreateSpace(hurried, create)); err != nil {
		b.journal.Printf("the space cannot be made again yet: %v", err)
		if err := errors.Join(b.cluster.Restore(ctx), ensure()); err != nil {
			return err
		}
	}
	if err := b.depositAfresh(ctx, space); err != nil {
		return err
	}
	return finish(admin.DropSpace(ctx, drop))
}

// dropWhileCut heals the cut if the drop waits for that. It must wait if the cut has taken the leaders of other spaces'
// shards too, since their locks might depend on this space.
func (b *bungler) dropWhileCut(ctx context.Context, drop *sharddpb.DropSpaceRequest) error {
	op, err := b.cluster.Client.Admin().DropSpace(ctx, drop)
	if err != nil {
		return err
	}
	hurried, cancel := context.WithTimeout(ctx, 2*maxUnnoticed)
	defer cancel()
	err = b.cluster.Finish(hurried)(op, nil)
	if err == nil {
		return nil
	}
	b.journal.Printf("the space cannot be dropped yet: %v", err)
	return errors.Join(b.cluster.Restore(ctx), b.cluster.Finish(ctx)(op, nil))
}

// depositAfresh checks that a deposit finds the account empty. Any cut heals meanwhile, since the call
// may have to wait for that.
func (b *bungler) depositAfresh(ctx context.Context, space *client.Space) error {
	deposited := make(chan error, 1)
	go func() {
		balance, err := bank.Deposit.Call(ctx, space, remadeAccount, 1)
		if err == nil && balance != 1 {
			err = fmt.Errorf("the dropped space acknowledged a deposit, with balance %d, after its name was taken", balance)
		}
		deposited <- err
	}()
	return errors.Join(sleep(ctx, electionTimeout), b.cluster.Restore(ctx), <-deposited)
}
