package ctl

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
)

func (g *globals) importCommand() *cobra.Command {
	var job bulk.Import
	cmd := &cobra.Command{
		Use:   "import SPACE FILE",
		Short: "Load what export wrote, or run a command for each line of a file",
		Long: `Load JSON Lines from a file, or from standard input if FILE is -.

The lines are those of 'export', {key, fields}. A key that exists is left as it is, unless
--overwrite is given. With --op they are {key, arg}, and the command runs for each, in the file's
order for each key.

Each line is loaded once, however often and however late the import is run again: a repeat skips
what is done. An import is known by its --id, or else by its file's hash. With no --id, every line
is checked before any is loaded.

It exits 4 if a key existed or a command failed, and 3 if it stopped part way for another reason.`,
		Example: `  shardctl import users users.jsonl
  shardctl export users | shardctl import users-copy - --id first-copy
  shardctl import bank deposits.jsonl --op deposit   # lines of {"key": "alice", "arg": 50}`,
		Args: cli.ArgsFromUse,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return g.completeFirst(spaceNames)(cmd, args, typed)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&job.Operation, "op", "", "run the command `OP` for each line of {key, arg}")
	flags.StringVar(&job.ID, "id", "", "call the import `NAME` (default: the file's hash)")
	flags.BoolVar(&job.Overwrite, "overwrite", false, "replace the fields and timers of keys that exist")
	flags.BoolVar(&job.KeepGoing, "keep-going", false, "name each line whose command fails, and go on without it")
	flags.BoolVar(&job.DryRun, "dry-run", false, "check that every line can be read, and load none")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job.Space = args[0]
		switch given := cmd.Flags().Changed; {
		case given("op") && job.Operation == "":
			return cli.Usagef("--op is empty: name a command, or leave it out to load an export")
		case given("id") && (job.ID == "" || len(job.ID) > base.MaxIdempotencyKeyBytes):
			return cli.Usagef("--id must be 1 to %d bytes; leave it out for the file's hash", base.MaxIdempotencyKeyBytes)
		case given("op") && job.Overwrite:
			return cli.Usagef("give --op or --overwrite, not both: a command decides for itself what it writes")
		}
		if err := checkText(job.Space, job.Operation, job.ID); err != nil {
			return err
		}
		in, err := openLines(cmd, args[1], job.ID == "" && !job.DryRun)
		if err != nil {
			return err
		}
		defer in.close()
		return g.runLong(cmd, func(ctx context.Context, s *session) error { return s.importLines(ctx, job, in) })
	}
	return cmd
}

func (s *session) importLines(ctx context.Context, job bulk.Import, in lineSource) error {
	var bar *progress
	if !job.KeepGoing { // Its notes would tear the bar.
		bar = s.startProgress("import")
	}
	job.Nodes = s.client.Ask
	job.Failed = func(failed *bulk.LineError) { s.note("%v", failed) }
	job.Progress = func(checking bool, bytes uint64, so bulk.Tally) {
		caption := view.OfImport(so).String()
		if checking {
			caption = cli.Count(so.Loaded, "line") + " checked"
		}
		bar.set(int64(bytes), in.size, caption)
	}
	tally, err := job.From(ctx, in.reader(ctx))
	bar.stop()
	v := view.OfImport(tally)
	switch {
	case job.DryRun && err == nil:
		return s.result(v, "%s can be read. None was loaded.", cli.Count(v.Loaded, "line"))
	case job.DryRun || err != nil && tally.ID == "":
		return advise(cannot(err, "import into space %q", job.Space), "Nothing was loaded.")
	case err != nil:
		if s.json {
			_ = view.Write(s.stdout, v) // The error says the same.
		}
		return stoppedImport(job, tally, err)
	}
	if err := s.result(v, "import %s: %v", cli.Literal(v.ID), v); err != nil {
		return err
	}
	switch {
	case tally.Failed > 0:
		return cli.Exitf(cli.Declined, "%s failed, and all others are done\nTo try those again, put them in a file of their own.", cli.Count(tally.Failed, "line"))
	case tally.Existing > 0:
		return cli.Exitf(cli.Declined, "%s left out because the key exists, the first at line %d\nAdd --overwrite to replace such keys.",
			cli.Count(tally.Existing, "line"), tally.FirstExisting)
	case tally.Loaded+tally.Skipped == 0:
		s.note("The input is empty.")
	case tally.Loaded == 0 && !s.json:
		s.note("This import had been done before. To load its lines a second time, give it a new --id.")
	}
	return nil
}

// stoppedImport says what an import had loaded when it stopped, and how to go on.
func stoppedImport(job bulk.Import, tally bulk.Tally, cause error) error {
	err, counts := cannot(cause, "import into space %q", job.Space), view.OfImport(tally)
	code, again := cli.Failed, fmt.Sprintf("run it again with --id %s, which skips what is done", cli.Literal(tally.ID))
	if tally.Loaded > 0 || tally.InDoubt {
		code = cli.UnknownOutcome
	}
	switch line, atLine := errors.AsType[*bulk.LineError](cause); {
	case atLine && line.Ran:
		return cli.Exitf(cli.Declined, "%w\n%v. The lines before line %d are done, and so may be some later ones of other keys.\n"+
			"Mend that line or leave it empty, moving no other, and %s. --keep-going passes over such lines.", err, counts, line.Line, again)
	case atLine:
		return cli.Exitf(code, "%w\n%v. The lines before line %d are done, and this run loaded none after it.\nMend that line, and %s.",
			err, counts, line.Line, again)
	case tally.InDoubt:
		return cli.Exitf(code, "%w\n%v, and some more may have been. To go on, %s.", err, counts, again)
	case tally.Loaded+tally.Skipped > 0:
		return cli.Exitf(code, "%w\n%v. To go on, %s.", err, counts, again)
	default:
		return advise(err, "Nothing was loaded.")
	}
}
