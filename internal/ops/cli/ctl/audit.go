package ctl

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxRelists bounds how often in a row a space's shards may turn out not to be as they were listed.
const maxRelists = 100

// audit verifies shards one at a time, which keeps its load on the cluster low.
type audit struct {
	*session
	bar     *progress
	total   int
	results []*sharddpb.Verification
}

func (a *audit) run(ctx context.Context, space string) error {
	shards, err := a.list(ctx, space)
	if err != nil {
		return err
	}
	a.total = len(shards)
	if space == "" {
		a.total++
		if _, err := a.verify(ctx, uint64(base.ControllerGroup)); err != nil {
			return err
		}
	}
	for len(shards) > 0 {
		name := shards[0].GetSpace().GetName()
		end := slices.IndexFunc(shards, func(s *sharddpb.ShardStatus) bool { return s.GetSpace().GetName() != name })
		if end < 0 {
			end = len(shards)
		}
		// A space that was dropped meanwhile has nothing left to check.
		if err := a.walk(ctx, name, shards[:end]); err != nil && (space != "" || !refusedAs(err, refusal.NotFound)) {
			return err
		}
		shards = shards[end:]
	}
	return nil
}

// walk covers a space from its first position to its last. It goes by what each result spans, so a
// split or a merge after the listing leaves no key out.
func (a *audit) walk(ctx context.Context, space string, shards []*sharddpb.ShardStatus) (err error) {
	var next base.Position
	for relists := 0; relists <= maxRelists; {
		i := slices.IndexFunc(shards, func(s *sharddpb.ShardStatus) bool {
			return base.Span{Start: base.Position(s.GetStart()), End: base.Position(s.GetEnd())}.Contains(next)
		})
		if i >= 0 {
			result, err := a.verify(ctx, shards[i].GetId())
			shards = shards[i+1:]
			switch end := base.Position(result.GetEnd()); {
			case refusedAs(err, refusal.NotFound):
			case err != nil || end == "":
				return err
			case end > next:
				next, relists = end, 0
				continue
			}
		}
		relists++
		pause(ctx) // If ctx has ended, the listing says so.
		shards, err = a.list(ctx, space)
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("the shards of space %q keep changing: try again when 'shardctl ops' shows none running", space)
}

func (a *audit) list(ctx context.Context, space string) ([]*sharddpb.ShardStatus, error) {
	ctx, cancel := a.request(ctx)
	defer cancel()
	return a.admin.Shards(ctx, &sharddpb.ListShardsRequest{Space: space})
}

// verify compares one shard and keeps the result. It gives up only if no node reports progress.
func (a *audit) verify(ctx context.Context, shard uint64) (*sharddpb.Verification, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(silenceLimit, func() { cancel(timedOut(silenceLimit)) })
	defer silence.Stop()
	result, err := a.admin.Verify(ctx, &sharddpb.VerifyRequest{Shard: shard}, func(at *sharddpb.VerifyResponse) {
		silence.Reset(silenceLimit)
		done := len(a.results)
		a.bar.set(int64(done), int64(max(a.total, done+1)), fmt.Sprintf("shard %d: %s", shard, cli.Count(at.GetKeys(), "key")))
	})
	if err != nil {
		return nil, fmt.Errorf("shard %d: %w", shard, err)
	}
	// A shard is met twice if it changed under the walk. A pass adds nothing to what was found before.
	if last := len(a.results) - 1; last >= 0 && a.results[last].GetShard() == shard && viewVerification(a.results[last]).OK {
		a.results = a.results[:last]
	}
	a.results = append(a.results, result)
	return result, nil
}
