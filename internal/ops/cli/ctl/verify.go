package ctl

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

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
				"'shardctl rebuild SHARD --from NODE' keeps that node's replica, and replaces the others with copies."))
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
			replica.Key, replica.KeyBase64 = view.TextOrBase64(r.GetKey())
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
