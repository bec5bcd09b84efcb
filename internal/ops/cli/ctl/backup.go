package ctl

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIR [SPACE]",
		Short: "Copy every space, or one, into a new directory",
		Long: `Copy every space, or one, into a new or empty directory on this host, while the cluster serves.

All keys are copied as they were at one moment, with their timers, idempotency keys and messages, and
hold every write that was acknowledged before the backup began. Transactions are whole.`,
		Example:           "  shardctl backup backups/monday\n  shardctl backup users-only users\n  shardctl backup verify backups/monday",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: completeDirectory(g.completer(spaceNames)),
		RunE: func(cmd *cobra.Command, args []string) error {
			space, err := chosenSpace(args)
			if err != nil {
				return err
			}
			return g.runLong(cmd, func(ctx context.Context, s *session) error {
				bar := s.startProgress("backup")
				manifest, err := s.admin.Backup(ctx, args[0], client.BackupOptions{Space: space, Progress: bar.follow})
				bar.stop()
				if err != nil {
					return cannot(err, "back up")
				}
				return s.manifest(manifest)
			})
		},
	}
	cmd.AddCommand(g.backupVerifyCommand())
	return cmd
}

func (g *globals) backupVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "verify DIR",
		Short:             "Check that a backup is finished and undamaged; exit 1 unless it is",
		Long:              "Read all of a backup, and check that it is finished and undamaged. This needs no cluster.",
		Example:           "  shardctl backup verify backups/monday",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: completeDirectory(cobra.NoFileCompletions),
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.runOffline(cmd, func(ctx context.Context, s *session) error {
				bar := s.startProgress("verify")
				manifest, err := client.VerifyBackup(ctx, args[0], client.VerifyBackupOptions{Progress: bar.follow})
				bar.stop()
				if err != nil {
					return cannot(err, "verify the backup")
				}
				return s.manifest(manifest)
			})
		},
	}
}

func (g *globals) restoreCommand() *cobra.Command {
	var options client.RestoreOptions
	cmd := &cobra.Command{
		Use:   "restore DIR [SPACE]",
		Short: "Make a backup's spaces again, or one of them",
		Long: `Make a backup's spaces again, or one of them, on a cluster of any size that has their machines.

The files are checked first. The spaces must not exist, and appear together once all are whole. If
the command is interrupted, none appears, and it can be run again.`,
		Example:           "  shardctl restore backups/monday\n  shardctl restore backups/monday users --as users-monday",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: completeDirectory(cobra.NoFileCompletions),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Space, err = chosenSpace(args)
			switch {
			case err != nil:
				return err
			case cmd.Flags().Changed("as") && (options.Space == "" || options.As == ""):
				return cli.Usagef("--as gives one space a new name: the form is 'shardctl restore DIR SPACE --as NAME'")
			case cmd.Flags().Changed("replicas") && options.Replicas == 0:
				return cli.Usagef("--replicas must be 1 or more")
			}
			return g.runLong(cmd, func(ctx context.Context, s *session) error {
				bar := s.startProgress("restore")
				options.Progress = bar.follow
				op, err := s.admin.Restore(ctx, args[0], options)
				bar.stop()
				if err != nil {
					return cannot(err, "restore")
				}
				if options.DryRun {
					return s.plan(op)
				}
				return s.follow(ctx, "restore", op)
			})
		},
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "check the files and the request and print the plan, changing nothing")
	cmd.Flags().StringVar(&options.As, "as", "", "give the space this `NAME`")
	cmd.Flags().Uint32Var(&options.Replicas, "replicas", 0, "keep each shard on `N` nodes (default: as before; with fewer nodes, it grows as they join)")
	return cmd
}

// chosenSpace refuses an empty name, which a script's unset variable would turn into every space.
func chosenSpace(args []string) (string, error) {
	space := strings.Join(args[1:], "")
	if len(args) > 1 && space == "" {
		return "", cli.Usagef("SPACE is empty: name one, or leave it out for every space")
	}
	return space, nil
}

type savedSpaceView struct {
	Space   string `json:"space"`
	Machine string `json:"machine"`
	Keys    uint64 `json:"keys"`
	Bytes   uint64 `json:"bytes"`
	Files   int    `json:"files"`
	Taken   string `json:"taken"`
	// OneMoment is the same for all of a backup's spaces.
	OneMoment bool `json:"one_moment"`
}

func (v savedSpaceView) cells() []any {
	return []any{v.Space, v.Machine, v.Keys, byteSize(v.Bytes), v.Files, v.Taken}
}

func (o output) manifest(manifest *sharddpb.Manifest) error {
	taken := time.UnixMicro(manifest.GetStarted()).UTC().Format(time.RFC3339)
	of := func(saved *sharddpb.SavedSpace) savedSpaceView {
		space := saved.GetBlueprint().GetSpace()
		v := savedSpaceView{Space: space.GetName(), Machine: space.GetMachine(), Files: len(saved.GetParts()), Taken: taken, OneMoment: manifest.GetOneMoment()}
		for _, part := range saved.GetParts() {
			v.Keys, v.Bytes = v.Keys+part.GetKeys(), v.Bytes+part.GetBytes()
		}
		return v
	}
	if !manifest.GetOneMoment() {
		defer o.note("This backup is not of one moment: its cluster was at version 1, so each shard was read at its own.")
	}
	return list(o, manifest.GetSpaces(), of, "SPACE MACHINE KEYS SIZE FILES TAKEN", "The backup holds no space: its cluster had none.")
}
