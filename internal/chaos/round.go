package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// byOperator is the reason that the controller gives for an operation that it was asked for.
const byOperator = "at an operator's request"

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

	if err := r.setBalancer(ctx, true); err != nil {
		return err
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
	if err := r.ledger.reconcile(l.accounts, found, r.Dir); err != nil {
		return err
	}
	return r.inspect(ctx)
}

func (r *run) setBalancer(ctx context.Context, on bool) error {
	request := &sharddpb.SetBalancerRequest{On: &on, RepairAfterMs: new(uint64(repairAfter.Milliseconds()))}
	return r.cluster.Finish(ctx)(r.cluster.Client.Admin().SetBalancer(ctx, request))
}

// inspect brings the cluster to rest, checks its replicas, and counts what the balancer did.
func (r *run) inspect(ctx context.Context) error {
	if err := r.sleepers.wakeAll(ctx); err != nil {
		return err
	}
	r.tally.Wakings = r.sleepers.wakings
	verified, err := r.inspector.Inspect(ctx)
	if err != nil {
		return err
	}
	r.tally.Verified += verified

	operations, err := r.cluster.OperationsAfter(ctx, r.counted)
	for _, op := range operations {
		if op.GetState() == sharddpb.Operation_STATE_DONE && op.GetReason() != byOperator {
			reason, _, _ := strings.Cut(op.GetReason(), " (") // A node's name may follow.
			r.tally.Automatic[fmt.Sprintf("automatic %s, %s", op.GetKind(), reason)]++
		}
		r.counted = op.GetId()
	}
	return err
}

// disturb lets the nemesis and the operator loose, and then waits for the cluster to recover.
func (r *run) disturb(ctx context.Context, l *load, length time.Duration) error {
	if (r.Seed/2+uint64(r.tally.Rounds))%2 == 0 {
		if err := r.nemesis.wipe(ctx); err != nil {
			return err
		}
	}
	until := time.Now().Add(length)
	tasks, disturbing := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.nemesis.strike(disturbing, until) })
	tasks.Go(func() error { return r.operator.reshape(disturbing, r.space, until) })
	tasks.Go(func() error { return r.sleepers.visit(disturbing, until) })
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
