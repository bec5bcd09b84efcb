// Package shardd is the daemon's command line, for a program that adds machines of its own:
//
//	func main() { shardd.Main(bank.Machine) }
//
// Package machine is for writing a machine, client for calling one, and node for running a node
// inside a program that has its own command line.
//
// The API that releases keep is this package, machine and the packages below it, client, node and
// proto. The packages group, shardctl, logdb, snapshot and rpc are the engine, and may change in any
// release, as may the examples.
package shardd

import (
	"os"
	"path/filepath"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/daemon"
	"github.com/shardd/shardd/machine"
)

// Main runs the dev, serve or version command that the process's arguments name, and exits. Its
// nodes have the given machines and the built-in ones. A given machine replaces a built-in one of
// the same name.
func Main(machines ...*machine.Machine) {
	root := daemon.Command(filepath.Base(os.Args[0]), machines)
	os.Exit(int(cli.Execute(root, os.Args[1:])))
}
