package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/client"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/tests/chaos/books"
)

// playBankRound opens a bank, runs it through faults of the given length, checks it and its backups, and drops it.
func (r *run) playBankRound(ctx context.Context, length time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, roundLimit, fmt.Errorf("the round has taken %v", roundLimit))
	defer cancel()
	r.journal.Printf("round %d", r.tally.Rounds+1)
	if err := r.createBank(ctx); err != nil {
		return err
	}
	b := newBranch(r.random)
	backups, err := r.runBank(ctx, b, length)
	if err != nil {
		return err
	}
	if err := r.closeBank(ctx, b); err != nil {
		return err
	}
	for _, taken := range backups {
		if err := r.checkBackup(ctx, b, taken); err != nil {
			return fmt.Errorf("restored from %s: %w", taken.dir, err)
		}
	}
	for name, count := range b.counted() {
		r.tally.Business[name] += count
	}
	return nil
}

func (r *run) newTeller(b *branch, c *client.Client) *teller {
	return &teller{branch: b, client: c, random: r.fork()}
}

func (r *run) createBank(ctx context.Context) error {
	admin, finish := r.cluster.Client.Admin(), r.cluster.Finish(ctx)
	for _, request := range []*sharddpb.CreateSpaceRequest{
		{Name: loadedSpace, SplitAt: [][]byte{[]byte("5"), []byte("a")}},
		{Name: hashedSpace, Hash: 2},
	} {
		request.Machine, request.Replicas = books.Machine.Name(), replicas
		if err := finish(admin.CreateSpace(ctx, request)); err != nil {
			return fmt.Errorf("cannot create space %q: %w", request.GetName(), err)
		}
		if err := finish(admin.SetSpace(ctx, steady(request.GetName()))); err != nil {
			return err
		}
		// A command that went to the last round's space, and lost its answer, would rightly end with an unknown outcome.
		for _, c := range r.clients {
			if _, err := books.Statement.Call(ctx, c.Space(request.GetName()), "nobody", struct{}{}); err != nil {
				return fmt.Errorf("a client cannot find the new space %q: %w", request.GetName(), err)
			}
		}
	}
	return nil
}

func (r *run) dropBank(ctx context.Context) error {
	r.journal.Print("drop the bank")
	for _, name := range bankSpaces() {
		if err := r.cluster.Finish(ctx)(r.cluster.Client.Admin().DropSpace(ctx, &sharddpb.DropSpaceRequest{Name: name})); err != nil {
			return fmt.Errorf("cannot drop space %q: %w", name, err)
		}
	}
	return nil
}

// runBank has the tellers work from before the faults until after the recovery. It returns the backups taken meanwhile.
func (r *run) runBank(ctx context.Context, b *branch, length time.Duration) (backups []backup, _ error) {
	tasks, playing := errgroup.WithContext(ctx)
	for i := range tellers {
		t := r.newTeller(b, r.clients[i%clients])
		tasks.Go(func() error { return t.work(playing, r.limiter, i >= clients) })
	}
	var disturbed error
	tasks.Go(func() error {
		defer b.stopping.Store(true)
		backups, disturbed = r.disturbBank(playing, b, length)
		return disturbed
	})
	err := tasks.Wait()
	// When time runs out, what the cluster was stuck on says more than whichever call failed first.
	if ctx.Err() != nil && !errors.Is(err, disturbed) {
		err = errors.Join(disturbed, err)
	}
	return backups, err
}

// disturbBank lets the nemesis and the operator loose while backups are taken, and waits for business to resume.
func (r *run) disturbBank(ctx context.Context, b *branch, length time.Duration) (backups []backup, _ error) {
	if err := b.awaitBusiness(ctx); err != nil {
		return nil, err
	}
	if err := r.openBankRound(ctx); err != nil {
		return nil, err
	}
	if err := r.startBalancer(ctx, repairAfter); err != nil {
		return nil, err
	}
	until, archivist := time.Now().Add(length), r.newTeller(b, r.cluster.Client)
	tasks, disturbing := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.nemesis.strike(disturbing, until) })
	tasks.Go(func() error { return r.operator.reshape(disturbing, until, bankSpaces()...) })
	tasks.Go(func() (err error) {
		backups, err = r.takeBackups(disturbing, archivist, until)
		return err
	})
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	if err := r.cluster.Settle(ctx); err != nil {
		return nil, err
	}
	return backups, b.awaitBusiness(ctx)
}

// openBankRound gives the first round the faults and changes that even the shortest run must have. Later rounds have
// slips instead, and every other one a wipe.
func (r *run) openBankRound(ctx context.Context) error {
	if r.tally.Rounds == 0 {
		r.nemesis.deck.stack(faults(), func(f fault) bool { return slices.Contains([]string{"kill one", "kill all", "pause one"}, f.name) })
		// These come before the faults, under which they might all be refused.
		return r.operator.insist(ctx, loadedSpace, "split", "merge", "move")
	}
	if err := r.openRound(ctx); err != nil {
		return err
	}
	for _, space := range bankSpaces() {
		if err := r.operator.try(ctx, space, thresholdChange()); err != nil {
			return err
		}
	}
	if r.tally.Rounds%2 == 0 {
		return r.nemesis.wipe(ctx)
	}
	return nil
}

// closeBank checks the books, the history and the replicas once the tellers have stopped, and drops the spaces.
func (r *run) closeBank(ctx context.Context, b *branch) error {
	r.journal.Print("close the bank")
	sheet, err := r.newTeller(b, r.cluster.Client).awaitSettled(ctx)
	if err != nil {
		return err
	}
	r.tally.Business["messages"] += sheet.messages()
	if err := b.history.check(); err != nil {
		return err
	}
	if err := r.inspect(ctx); err != nil {
		return err
	}
	return r.dropBank(ctx)
}
