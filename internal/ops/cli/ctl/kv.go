package ctl

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
)

const kvMachine = "kv"

// entryView is a key in JSON, with its value and revision where the command knows them.
type entryView struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
	Revision    uint64  `json:"revision,omitempty"`
}

func viewKey(key string) (v entryView) {
	v.Key, v.KeyBase64 = view.TextOrBase64([]byte(key))
	return v
}

func viewEntry(key string, value []byte, revision uint64) entryView {
	v := viewKey(key)
	v.Value, v.ValueBase64 = view.TextOrBase64(value)
	v.Revision = revision
	return v
}

func (s *session) store(space string) *kv.Store { return kv.NewStore(s.client.Space(space)) }

// kvFailure says what failed on which key, and what to try.
func (s *session) kvFailure(ctx context.Context, err error, verb, space, key string) error {
	err = cannot(err, "%s %s", verb, keyIn(space, key))
	if errors.Is(err, kv.ErrNotNumber) {
		return advise(err, "incr needs a key that is absent or holds a whole number in decimal.")
	}
	if refusedAs(err, refusal.Invalid) {
		if info, infoErr := s.client.Space(space).Info(ctx); infoErr == nil && info.Machine != kvMachine {
			return advise(err, "'shardctl call SPACE KEY OP JSON' runs any machine's operations.")
		}
	}
	return err
}

func (g *globals) putCommand() *cobra.Command {
	var ifRevision uint64
	var ttl cli.Duration
	cmd := &cobra.Command{
		Use:        "put SPACE KEY VALUE",
		SuggestFor: []string{"set"},
		Short:      "Set a key's value",
		Long:       "Set a key's value, in a space of the kv machine. A VALUE of - reads standard input, byte for byte.",
		Example: `  shardctl put kv greeting hello
  shardctl put kv logo - < logo.png
  shardctl put kv owner alice --if-revision 0   # only if the key does not exist
  shardctl put kv session abc --ttl 30m`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			space, key := args[0], args[1]
			if err := checkTTL(ttl, kv.MinTTL, kv.MaxTTL); err != nil {
				return err
			}
			value, err := readArgument(cmd, args[2], "a value", kv.MaxValueBytes)
			if err != nil {
				return err
			}
			return g.run(cmd, func(ctx context.Context, s *session) (err error) {
				var revision uint64
				switch store, compare := s.store(space), cmd.Flags().Changed("if-revision"); {
				case compare && ttl.Duration != 0:
					revision, err = store.PutIfTTL(ctx, key, value, ifRevision, ttl.Duration)
				case compare:
					revision, err = store.PutIf(ctx, key, value, ifRevision)
				case ttl.Duration != 0:
					revision, err = store.PutTTL(ctx, key, value, ttl.Duration)
				default:
					revision, err = store.Put(ctx, key, value)
				}
				if err != nil {
					return s.kvFailure(ctx, err, "put", space, key)
				}
				return s.result(viewEntry(key, value, revision), "revision %d", revision)
			})
		},
	}
	cmd.Flags().Uint64Var(&ifRevision, "if-revision", 0, "exit 4 unless the key's revision is `R`; 0 means that it must not exist")
	cmd.Flags().Var(&ttl, "ttl", "delete the key after this long; a put without it clears the key's TTL")
	return cmd
}

// checkTTL checks a --ttl flag, if it has a value.
func checkTTL(ttl cli.Duration, least, most time.Duration) error {
	if ttl.Duration != 0 && (ttl.Duration < least || ttl.Duration > most) {
		return cli.Usagef("--ttl must be from %v to %.0fh, not %v", least, most.Hours(), ttl.Duration)
	}
	return nil
}

func (g *globals) getCommand() *cobra.Command {
	var raw bool
	cmd := &cobra.Command{
		Use:   "get SPACE KEY",
		Short: "Print a key's value; exit 4 if there is none",
		Example: `  shardctl get kv greeting
  shardctl get kv logo --raw > logo.png
  shardctl get kv greeting --node n2 --read stale   # n2's own copy`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	mode := addReadMode(cmd)
	addRaw(cmd, &raw)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		space, key := args[0], args[1]
		return g.run(cmd, func(ctx context.Context, s *session) error {
			entry, err := s.store(space).Get(ctx, key, machine.Read(mode.consistency()))
			if err != nil {
				return s.kvFailure(ctx, err, "get", space, key)
			}
			if s.json {
				return view.Write(s.stdout, viewEntry(key, entry.Value, entry.Revision))
			}
			return s.value(entry.Value, raw)
		})
	}
	return cmd
}

func (g *globals) delCommand() *cobra.Command {
	var ifRevision uint64
	cmd := &cobra.Command{
		Use:               "del SPACE KEY",
		SuggestFor:        []string{"delete", "remove", "rm"},
		Short:             "Delete a key; exit 4 if there is none",
		Example:           "  shardctl del kv greeting",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			space, key := args[0], args[1]
			return g.run(cmd, func(ctx context.Context, s *session) (err error) {
				if cmd.Flags().Changed("if-revision") {
					err = s.store(space).DeleteIf(ctx, key, ifRevision)
				} else {
					err = s.store(space).Delete(ctx, key)
				}
				if err != nil {
					return s.kvFailure(ctx, err, "delete", space, key)
				}
				return s.result(viewKey(key), "deleted %s", cli.Literal(key))
			})
		},
	}
	cmd.Flags().Uint64Var(&ifRevision, "if-revision", 0, "exit 4 unless the key's revision is `R`")
	return cmd
}

func (g *globals) incrCommand() *cobra.Command {
	var raw bool
	cmd := &cobra.Command{
		Use:               "incr SPACE KEY [BY]",
		Short:             "Add to a counter, and print the new number",
		Long:              "Add BY, or 1, to a counter, and print the new number. A counter is a value in decimal, and a key\nthat does not exist counts as 0.",
		Example:           "  shardctl incr kv visits\n  shardctl incr kv stock -5",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			space, key, by := args[0], args[1], int64(1)
			if len(args) > 2 {
				by, err = strconv.ParseInt(strings.TrimSpace(args[2]), 10, 64)
				if err != nil {
					return cli.Usagef("BY must be a whole number that fits in 64 bits, such as 10 or -5, not %q", args[2])
				}
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				sum, err := s.store(space).Incr(ctx, key, by)
				if err != nil {
					return s.kvFailure(ctx, err, "add to", space, key)
				}
				value := strconv.AppendInt(nil, sum, 10)
				if s.json {
					return view.Write(s.stdout, viewEntry(key, value, 0))
				}
				return s.value(value, raw)
			})
		},
	}
	addRaw(cmd, &raw)
	return cmd
}
