package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/testkit/proctest"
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

	if err := r.canaries.release(ctx, lastingLife); err != nil {
		return err
	}

	l := &load{round: r.tally.Rounds + 1, began: time.Now(), limiter: r.limiter}
	tasks, playing := errgroup.WithContext(ctx)
	for caller := range callers {
		space, random := r.clients[caller%clients].Space(loadedSpace), r.fork()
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

	found, err := l.audit(ctx, r.cluster.Client.Space(loadedSpace))
	if err != nil {
		return err
	}
	if err := r.ledger.reconcile(l.accounts, found, r.Dir); err != nil {
		return err
	}
	if err := r.canaries.check(ctx); err != nil {
		return err
	}
	if err := r.sleepers.wakeAll(ctx); err != nil {
		return err
	}
	r.tally.Wakings = r.sleepers.wakings
	return r.inspect(ctx)
}

// startBalancer turns the balancer on, with a time after which it replaces a silent node's replicas.
func (r *run) startBalancer(ctx context.Context, repairAfter time.Duration) error {
	request := &sharddpb.SetBalancerRequest{On: new(true), RepairAfterMs: new(uint64(repairAfter.Milliseconds()))}
	return r.cluster.Finish(ctx)(r.cluster.Client.Admin().SetBalancer(ctx, request))
}

// inspect brings the cluster to rest, checks its replicas, and counts what the balancer did.
func (r *run) inspect(ctx context.Context) error {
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

// openRound does what people do before a round's faults: a step of the upgrade while builds are mixed,
// and slips otherwise.
func (r *run) openRound(ctx context.Context) error {
	if err := r.startBalancer(ctx, slipRepairAfter); err != nil {
		return err
	}
	// A slip needs a cluster at rest, so the space keeps its shards however it grows.
	if err := r.cluster.Finish(ctx)(r.cluster.Client.Admin().SetSpace(ctx, steady(loadedSpace))); err != nil {
		return err
	}
	switch elapsed := time.Duration(r.tally.Rounds) * roundTime; {
	case !r.builds.mixed():
		return r.bungler.bungle(ctx, loadedSpace)
	case elapsed < r.Duration/2:
		r.journal.Print("give half the nodes this build")
		return r.builds.upgrade(ctx, r.cluster.Nodes[:nodes/2])
	default:
		r.journal.Print("give every node this build, and raise the cluster version")
		r.tally.Operations["raise the cluster version"]++
		return r.builds.raise(ctx, r.cluster)
	}
}

// disturb opens the round, lets the nemesis and the operator loose, and waits for the cluster to recover.
func (r *run) disturb(ctx context.Context, l *load, length time.Duration) error {
	if err := r.openRound(ctx); err != nil {
		return err
	}
	if err := r.startBalancer(ctx, repairAfter); err != nil {
		return err
	}
	if err := r.operator.try(ctx, loadedSpace, thresholdChange()); err != nil {
		return err
	}
	if (r.Seed/2+uint64(r.tally.Rounds))%2 == 0 {
		if err := r.nemesis.wipe(ctx); err != nil {
			return err
		}
	}
	until := time.Now().Add(length)
	tasks, disturbing := errgroup.WithContext(ctx)
	tasks.Go(func() error { return r.nemesis.strike(disturbing, until) })
	tasks.Go(func() error { return r.operator.reshape(disturbing, until, loadedSpace) })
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
