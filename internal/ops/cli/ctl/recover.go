package ctl

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) recoverCommand() *cobra.Command {
	var (
		lost        cli.List
		yes, dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Bring the cluster back after a majority is lost for good",
		Long: `Bring the cluster back after a majority of some shard's nodes, or the controller's, is lost for good.

Without --yes it changes nothing, and says which shards may lose writes and which have no copy left.
With it, every other node stops serving for a moment, and the lost ones can never rejoin. If it is
interrupted, run it again.`,
		Example: "  shardctl recover --lost n2,n3\n  shardctl recover --lost n2,n3 --yes",
		Args:    cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case len(lost) == 0:
				return cli.Usagef("name the nodes that are lost for good with --lost A,B")
			case yes && dryRun:
				return cli.Usagef("--dry-run changes nothing, and --yes recovers: give one")
			}
			return g.runLong(cmd, func(ctx context.Context, s *session) error {
				report, err := s.admin.Recover(ctx, &sharddpb.RecoverRequest{Lost: lost, DryRun: !yes})
				if errors.Is(err, client.ErrUnknownOutcome) {
					return cli.Exitf(cli.UnknownOutcome, "cannot finish the recovery: %w\nThe survivors may serve nothing until it is finished: run this command again.", err)
				} else if err != nil {
					return cannot(err, "recover")
				}
				return s.showRecovery(report, yes || report.GetAlreadyDone())
			})
		},
	}
	cmd.Flags().Var(&lost, "lost", "the nodes `A,B` that are lost for good, by name, address or ID (required)")
	cmd.Flags().BoolVar(&yes, "yes", false, "recover, and accept the losses that the command shows without this")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show the losses, as the command does without --yes")
	return cmd
}

// The fates of a shard, as they are shown.
const (
	fateWhole  = "whole"
	fateAtRisk = "at-risk"
	fateEmpty  = "empty"
)

type recoveryView struct {
	Done           bool            `json:"done"`
	Generation     uint64          `json:"generation"`
	Lost           []string        `json:"lost"`
	Survivors      []string        `json:"survivors"`
	ControllerLost bool            `json:"controller_lost"`
	Shards         []recoveredView `json:"shards"`
	// Torn has the known keys of each transaction that may end up applied on only some.
	Torn [][]view.Key `json:"torn_transactions"`
}

type recoveredView struct {
	ID          uint64   `json:"id"`
	FormerID    uint64   `json:"former_id"`
	Space       string   `json:"space"`
	Start       *string  `json:"start,omitempty"`
	StartBase64 []byte   `json:"start_base64,omitempty"`
	End         *string  `json:"end,omitempty"`
	EndBase64   []byte   `json:"end_base64,omitempty"`
	Fate        string   `json:"fate"`
	Nodes       []string `json:"nodes"`
}

func viewRecovered(s *sharddpb.RecoveredShard) recoveredView {
	bounds := view.OfShard(&sharddpb.ShardStatus{Space: s.GetSpace(), Start: s.GetStart(), End: s.GetEnd(), Voters: s.GetNodes()})
	v := recoveredView{
		ID: s.GetId(), FormerID: s.GetFormerId(), Space: bounds.Space, Fate: fateAtRisk, Nodes: bounds.Voters,
		Start: bounds.Start, StartBase64: bounds.StartBase64, End: bounds.End, EndBase64: bounds.EndBase64,
	}
	switch s.GetFate() {
	case sharddpb.RecoveredShard_FATE_WHOLE:
		v.Fate = fateWhole
	case sharddpb.RecoveredShard_FATE_EMPTY:
		v.Fate = fateEmpty
	}
	return v
}

func viewTorn(t *sharddpb.TornTransaction) []view.Key {
	return view.List(t.GetKeys(), func(k *sharddpb.TornTransaction_Key) view.Key { return view.OfKey(k.GetSpace(), k.GetKey()) })
}

func (o output) showRecovery(report *sharddpb.RecoverResponse, done bool) error {
	v := recoveryView{
		Done: done, Generation: report.GetGeneration(), ControllerLost: report.GetControllerLost(),
		Lost: append([]string{}, report.GetLost()...), Survivors: report.GetSurvivors(), Shards: view.List(report.GetShards(), viewRecovered),
		Torn: view.List(report.GetTorn(), viewTorn),
	}
	if o.json {
		return view.Write(o.stdout, v)
	}
	t, fates := newTable(o.stdout, "SHARD SPACE START END FATE BECOMES NODES"), map[string]int{}
	for _, s := range v.Shards {
		fates[s.Fate]++
		if s.Fate == fateWhole && s.ID == s.FormerID {
			continue
		}
		former := ""
		if s.FormerID != 0 {
			former = strconv.FormatUint(s.FormerID, 10)
		}
		t.add(former, s.Space, keyCell(s.Start, s.StartBase64), keyCell(s.End, s.EndBase64), s.Fate, s.ID, s.Nodes)
	}
	if err := t.flush(); err != nil {
		return err
	}
	o.note("Shards that lose nothing: %d. At risk, which may lose their latest writes: %d. Empty, with no copy left: %d.",
		fates[fateWhole], fates[fateAtRisk], fates[fateEmpty])
	for _, keys := range v.Torn {
		o.note("A transaction was under way, and may end up applied on only some of its keys, among them: %q", keys)
	}
	if v.ControllerLost {
		o.note("The controller lost its majority, so the latest changes to spaces and settings may be lost too.")
	} else if !done && fates[fateWhole] == len(v.Shards) {
		o.note("No majority is lost. If the cluster serves, 'shardctl node remove' is enough, and pauses nothing.")
	}
	switch lost := strings.Join(v.Lost, ", "); {
	case report.GetAlreadyDone():
		o.note("Nothing was changed: the cluster had already been recovered without %s.", lost)
	case done:
		o.note("Recovered without %s. Rebuilt shards have one replica: add nodes, keep the balancer on, and wait with 'shardctl status --wait --full'.", lost)
	default:
		o.note("Nothing was changed. Add --yes to recover, and to ban %s for ever.", lost)
	}
	return nil
}
