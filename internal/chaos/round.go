package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/proctest"
)

// playRound runs the load through faults of the given length and the recovery, and then checks it.
func (r *run) playRound(ctx context.Context, length time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, roundLimit, fmt.Errorf("the round has taken %v", roundLimit))
	defer cancel()
	r.journal.Printf("round %d", r.tally.Rounds+1)
	if r.tally.Rounds%roundsPerSpace == 0 {
		if err := r.replaceSpace(ctx); err != nil {
			return err
		}
	}

	l := &load{round: r.tally.Rounds + 1, began: time.Now(), limiter: r.limiter}
	tasks, playing := errgroup.WithContext(ctx)
	for caller := range callers {
		space, random := r.clients[caller%clients].Space(r.space), r.fork()
		tasks.Go(func() error { return l.work(playing, caller, space, random) })
	}
	var disturbed error
	tasks.Go(func() error {
		defer l.stopping.Store(true)
		disturbed = r.disturb(playing, l, length)
		return disturbed
	})
	if err := tasks.Wait(); err != nil {
		// When time runs out, what the cluster was stuck on says more than whichever call failed first.
		if ctx.Err() != nil && !errors.Is(err, disturbed) {
			return errors.Join(disturbed, err)
		}
		return err
	}
	r.tally.Deposits += l.deposits[acknowledged].Load()
	r.tally.NotApplied += l.deposits[notApplied].Load()
	r.tally.Unknown += l.deposits[unknown].Load()
	r.tally.Reads += l.reads[acknowledged].Load()

	found, err := l.audit(ctx, r.cluster.Client.Space(r.space))
	if err != nil {
		return err
	}
	return r.ledger.reconcile(l.accounts, found, r.Dir)
}

// disturb lets the nemesis and the operator loose, and then waits for the cluster to recover.
func (r *run) disturb(ctx context.Context, l *load, length time.Duration) error {
	until := time.Now().Add(length)
	tasks, disturbing := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.nemesis.strike(disturbing, until) })
	tasks.Go(func() error { return r.operator.reshape(disturbing, r.space, until) })
	if err := tasks.Wait(); err != nil {
		return err
	}
	if err := r.cluster.Settle(ctx); err != nil {
		return err
	}
	before := l.deposits[acknowledged].Load()
	return proctest.Await(ctx, "deposits after the faults", func() error {
		// More than can have been under way.
		if more := l.deposits[acknowledged].Load() - before; more <= callers {
			return fmt.Errorf("only %d were acknowledged", more)
		}
		return nil
	})
}
