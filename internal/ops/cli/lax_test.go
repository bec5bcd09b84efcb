package cli_test

import (
	"context"
	"os"

	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/daemon"
	"github.com/shardd/shardd/machine"
)

// laxDaemon is moodyd with no comparing of digests, which leaves verify something to find.
func laxDaemon() {
	root := daemon.Command("laxd", []*machine.Machine{moody()})
	root.SetContext(inject.WithoutDigests(context.Background()))
	os.Exit(int(cli.Execute(root, os.Args[1:])))
}
