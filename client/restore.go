package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxLoading is how many shards are filled at once. Each stores one batch at a time.
	maxLoading = 8
	// cancelTimeout is how long a restore that has failed tries to have its spaces deleted.
	cancelTimeout = 5 * time.Second
)

// RestoreOptions are the choices of a restore. The zero value restores every space as it was.
type RestoreOptions struct {
	// Space, if set, is the one space to restore, and As, if set, the name that it gets.
	Space, As string
	// Replicas, if not zero, is how many each shard gets. Otherwise it gets as many as it had, or one
	// on every node if there are fewer nodes, and then more as nodes join.
	Replicas uint32
	// DryRun checks the files and asks the cluster, changes nothing, and returns the plan.
	DryRun bool
	// Progress, if set, is called as the work goes on.
	Progress func(Progress)
}

// Restore makes the spaces of the backup in dir again, and returns its operation once they serve. It
// checks their files first. The spaces must not exist, and appear together when all are whole.
//
// It fails if the cluster lets it make no progress for a minute. After ErrNotApplied no space appears,
// and nothing is in the way of another attempt.
func (a *Admin) Restore(ctx context.Context, dir string, options RestoreOptions) (*sharddpb.Operation, error) {
	request, shards, err := a.planRestore(dir, options)
	if err != nil {
		return nil, route.Failed(false, err)
	}
	// The cluster is asked first, since reading the files takes long.
	plan, err := a.previewRestore(ctx, request)
	if err == nil {
		err = checkFiles(ctx, dir, shards, options.Progress)
	}
	if err != nil {
		return nil, route.Failed(false, err)
	}
	if options.DryRun {
		return plan, nil
	}
	ctx, watch := watchProgress(ctx, options.Progress)
	defer watch.stop()
	begun, _, err := ask(ctx, a, sharddpb.AdminClient.Restore, identified(request))
	if err != nil {
		return nil, route.Failed(false, err) // If it has begun, it gets no data.
	}
	l := &loader{Admin: a, dir: dir, op: begun.GetOperation().GetId(), watch: watch, at: Progress{Step: "loading", Total: bytesOf(shards)}}
	for _, blueprint := range request.GetBlueprints() {
		l.formerSpaces = append(l.formerSpaces, blueprint.GetSpace().GetId())
	}
	l.unfinished.Store(int64(len(shards)))
	if err := l.loadAll(ctx, shards); err != nil {
		return l.giveUp(ctx, err)
	}
	op, err := a.Wait(ctx, l.op, func(op *sharddpb.Operation) {
		watch.note(Progress{Step: op.GetStep(), Done: uint64(op.GetStepsDone()), Total: uint64(op.GetSteps())})
	})
	if err != nil && expired(ctx) {
		return l.giveUp(ctx, ended(ctx))
	}
	return op, err
}

func (a *Admin) planRestore(dir string, options RestoreOptions) (*sharddpb.RestoreRequest, []backup.Shard, error) {
	if a.local() {
		return nil, nil, errOneNode
	}
	manifest, err := backup.ReadManifest(dir)
	if err != nil {
		return nil, nil, err
	}
	spaces, err := chooseSpaces(manifest.GetSpaces(), options)
	if err != nil {
		return nil, nil, err
	}
	blueprints, shards := backup.Plan(spaces)
	return &sharddpb.RestoreRequest{Blueprints: blueprints, Replicas: options.Replicas}, shards, nil
}

func (a *Admin) previewRestore(ctx context.Context, request *sharddpb.RestoreRequest) (*sharddpb.Operation, error) {
	ctx, watch := watchProgress(ctx, nil)
	defer watch.stop()
	request = copyOf(request)
	request.DryRun = true
	response, _, err := ask(ctx, a, sharddpb.AdminClient.Restore, request)
	return response.GetOperation(), err
}

func chooseSpaces(spaces []*sharddpb.SavedSpace, options RestoreOptions) ([]*sharddpb.SavedSpace, error) {
	var names []string
	for _, space := range spaces {
		names = append(names, space.GetBlueprint().GetSpace().GetName())
	}
	switch i := slices.Index(names, options.Space); {
	case len(spaces) == 0:
		return nil, errors.New("the backup holds no space: its cluster had none")
	case options.Space == "" && options.As != "":
		return nil, errors.New("a new name is for one space: say which")
	case options.Space == "":
		return spaces, nil
	case i < 0:
		return nil, fmt.Errorf("the backup holds no space %.128q, only %q", options.Space, names)
	default:
		spaces[i].Blueprint.Space.Name = cmp.Or(options.As, options.Space)
		return spaces[i : i+1], nil
	}
}

// loader fills the shards of one restore.
type loader struct {
	*Admin
	dir string
	op  uint64
	// formerSpaces has the IDs that the spaces have in the backup.
	formerSpaces []uint64
	// unfinished counts the shards whose last load has not been sent. Until it is zero, no space can appear.
	unfinished atomic.Int64

	mu    sync.Mutex
	watch *progressWatch
	at    Progress
}

// loadAll goes in order, as the controller does in making the shards.
func (l *loader) loadAll(ctx context.Context, shards []backup.Shard) error {
	loading, ctx := errgroup.WithContext(ctx)
	loading.SetLimit(maxLoading)
	for place, shard := range shards {
		loading.Go(func() error {
			if ctx.Err() != nil {
				return ended(ctx)
			}
			return l.loadShard(ctx, uint32(place), shard)
		})
	}
	return loading.Wait()
}

// loadShard holds one batch back, so that the last is sent only once the files have passed their
// checksums again. A file that has changed since it was checked thus never makes a shard whole.
func (l *loader) loadShard(ctx context.Context, place uint32, shard backup.Shard) error {
	request := &sharddpb.LoadRequest{Operation: l.op, Place: place, Revision: uint64(shard.Revision), Time: int64(shard.Time)}
	var leader string
	held := 0
	send := func() error {
		if request.GetSequence() == 0 {
			request.Batch = shard.FirstBatch(request.GetBatch())
		}
		request.FormerSpaces = nil
		if wire.BetweenKeys(request.GetBatch()) {
			request.FormerSpaces = l.formerSpaces
		}
		_, err := l.client.run(ctx, unaryCall{first: leader, attempt: func(ctx context.Context, p peer) error {
			leader = p.address
			_, err := sharddpb.NewAdminClient(p.conn).Load(ctx, request)
			return err
		}})
		// If the answer to the last load was lost, the shard may be open by the next attempt.
		if err != nil && (!request.GetLast() || codeOf(err) != refusal.ConditionFailed) {
			return fmt.Errorf("space %q: %w", shard.Space.Name, err)
		}
		request.Sequence++
		l.note(held)
		return nil
	}
	err := shard.Read(l.dir, func(batch *sharddpb.Batch, bytes int) (err error) {
		if request.Batch != nil {
			err = send()
		}
		request.Batch, held = batch, bytes
		return err
	})
	if err != nil {
		return err
	}
	request.Last = true
	l.unfinished.Add(-1)
	return send()
}

func (l *loader) note(bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.at.Done += uint64(bytes)
	l.watch.note(l.at)
}

// giveUp cancels the operation, which deletes its spaces, unless they have appeared already.
func (l *loader) giveUp(ctx context.Context, cause error) (*sharddpb.Operation, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	_, refused := l.Cancel(ctx, l.op)
	switch op, err := l.Wait(ctx, l.op, nil); {
	case err == nil:
		return op, nil
	case op.GetState() == sharddpb.Operation_STATE_FAILED && codeOf(cause) == refusal.ConditionFailed:
		return op, err // A recovery ended it, and the load's refusal does not say so.
	case refused == nil || op.GetState() == sharddpb.Operation_STATE_FAILED:
		return op, route.Failed(false, cause)
	case l.unfinished.Load() > 0:
		return op, route.Failed(false, fmt.Errorf("%w; operation %d could not be cancelled, and ends by itself or at the next attempt", cause, l.op))
	default:
		return op, route.Failed(true, fmt.Errorf("%w; %s, and has all its data or nearly", cause, standing(l.op, op)))
	}
}
