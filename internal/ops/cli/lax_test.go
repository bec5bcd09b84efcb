package cli_test

import (
	"context"
	"os"

	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/daemon"
	"github.com/shardd/shardd/machine"
)

// moodyDaemon runs the moody machine in a cluster where every replica runs every command.
func moodyDaemon(ctx context.Context, name string) {
	root := daemon.Command(name, []*machine.Machine{moody()})
	root.SetContext(inject.WithFirstClusterVersion(ctx))
	os.Exit(int(cli.Execute(root, os.Args[1:])))
}

// laxDaemon is moodyd with no comparing of digests, which leaves verify something to find.
func laxDaemon() { moodyDaemon(inject.WithoutDigests(context.Background()), "laxd") }
