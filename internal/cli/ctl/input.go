package ctl

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/machine"
)

// readArgument returns arg itself or, if it is "-", standard input byte for byte. It reads no
// further than it takes to see that the input is over the limit.
func readArgument(cmd *cobra.Command, arg, what string, limit int) ([]byte, error) {
	if arg != "-" {
		return []byte(arg), nil
	}
	data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), int64(limit)+1))
	if err != nil {
		return nil, cannot(err, "read standard input")
	}
	if len(data) > limit {
		return nil, fmt.Errorf("standard input is over the limit of %d bytes for %s; spread the data over several keys", limit, what)
	}
	return data, nil
}

// readMode is the --read flag.
type readMode struct{ *cli.Choice }

func addReadMode(cmd *cobra.Command) readMode {
	mode := readMode{cli.NewChoice("linearizable", "lease", "log", "stale")}
	cmd.Flags().Var(mode, "read", "how fresh a read must be; stale works with no leader")
	cli.CompleteFlag(cmd, "read", mode.Complete)
	return mode
}

func (m readMode) consistency() machine.Consistency {
	return [...]machine.Consistency{machine.Linearizable, machine.Lease, machine.Log, machine.Stale}[m.Index()]
}

func addRaw(cmd *cobra.Command, raw *bool) {
	cmd.Flags().BoolVar(raw, "raw", false, "leave out the newline after the result")
}
