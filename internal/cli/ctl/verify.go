package ctl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxRelists bounds how often in a row a space's shards may turn out not to be as they were listed.
const maxRelists = 100

func (g *globals) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify [SPACE]",
		Short: "Check that each shard's replicas hold the same data; exit 1 unless they do",
		Long: `Check that each shard's replicas hold the same data, while it serves.

The replicas are compared at one index of the shard's log: every key, and the shard's record of its
replies. One that differs from the majority is named, with its first key that differs. One that
cannot be reached fails the check too. With no SPACE, it checks the controller and every space.`,
		Example:           "  shardctl verify\n  shardctl verify accounts -o json",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.runLong(cmd, func(ctx context.Context, s *session) error {
				a := &audit{session: s, bar: s.startProgress("verify")}
				err := a.run(ctx, strings.Join(args, ""))
				a.bar.stop()
				if err != nil && ctx.Err() != nil {
					err = fmt.Errorf("%s, with %s compared", whyEnded(ctx), cli.Count(len(a.results), "shard"))
				}
				if err != nil && len(a.results) == 0 {
					return cannot(err, "verify")
				}
				// What was found before an interruption is still worth having.
				printed := list(s.output, a.results, viewVerification, verificationColumns, noSpaces)
				return errors.Join(printed, cannot(err, "finish"), judge(a.results))
			})
		},
	}
}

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
	if a.total = len(shards); space == "" {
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
		select {
		case <-time.After(statusPoll):
		case <-ctx.Done():
		}
		if shards, err = a.list(ctx, space); err != nil {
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

// judge returns an error unless every replica of every shard was read and is the same.
func judge(results []*sharddpb.Verification) error {
	var differing, unchecked int
	for _, result := range results {
		switch viewVerification(result).Result {
		case resultDiffers:
			differing++
		case resultIncomplete:
			unchecked++
		}
	}
	var errs []error
	if differing > 0 {
		errs = append(errs, advise(fmt.Errorf("replicas differ in %s", cli.Count(differing, "shard")),
			"Look for a handler that is not deterministic, or nodes that run different builds.\n"+
				"To discard a replica, 'shardctl transfer' the shard to a good one, and then 'shardctl move' it off that node."))
	}
	if unchecked > 0 {
		errs = append(errs, advise(fmt.Errorf("not every replica could be checked in %s", cli.Count(unchecked, "shard")),
			"Run it again once 'shardctl status --full' passes."))
	}
	return errors.Join(errs...)
}

const (
	resultSame       = "same"
	resultDiffers    = "differs"
	resultIncomplete = "incomplete"
)

type verificationView struct {
	Shard    uint64        `json:"shard"`
	Space    string        `json:"space"`
	Index    uint64        `json:"index"`
	Keys     uint64        `json:"keys"`
	OK       bool          `json:"ok"`
	Result   string        `json:"result"`
	Replicas []verdictView `json:"replicas"`

	findings []string
}

type verdictView struct {
	Node      string  `json:"node"`
	Verdict   string  `json:"verdict"`
	Key       *string `json:"key,omitempty"`
	KeyBase64 []byte  `json:"key_base64,omitempty"`
	Detail    string  `json:"detail"`
}

func viewVerification(result *sharddpb.Verification) verificationView {
	v := verificationView{
		Shard: result.GetShard(), Space: result.GetSpace().GetName(), Index: result.GetIndex(), Keys: result.GetKeys(),
		Result: resultSame, Replicas: []verdictView{},
	}
	for _, r := range result.GetReplicas() {
		replica := verdictView{Node: r.GetNode(), Verdict: strings.ToLower(strings.TrimPrefix(r.GetVerdict().String(), "VERDICT_")), Detail: r.GetDetail()}
		finding := replica.Node + " " + replica.Verdict
		if r.Key != nil {
			replica.Key, replica.KeyBase64 = textOrBase64(r.GetKey())
			finding += fmt.Sprintf(" at key %q", r.GetKey())
		}
		v.Replicas = append(v.Replicas, replica)
		switch r.GetVerdict() {
		case sharddpb.ReplicaVerdict_VERDICT_SAME:
			continue
		case sharddpb.ReplicaVerdict_VERDICT_DIFFERS, sharddpb.ReplicaVerdict_VERDICT_DISPUTED:
			v.Result = resultDiffers
		default:
			if v.Result == resultSame {
				v.Result = resultIncomplete
			}
		}
		v.findings = append(v.findings, finding+": "+replica.Detail)
	}
	v.OK = v.Result == resultSame
	return v
}

const verificationColumns = "SHARD SPACE INDEX KEYS REPLICAS RESULT DETAIL"

func (v verificationView) cells() []any {
	return []any{v.Shard, v.Space, v.Index, v.Keys, len(v.Replicas), v.Result, strings.Join(v.findings, " | ")}
}
