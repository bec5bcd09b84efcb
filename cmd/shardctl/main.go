// Command shardctl inspects and changes a shardd cluster, and reads and writes its data.
package main

import (
	"os"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/ctl"
)

func main() { os.Exit(int(cli.Execute(ctl.Command(), os.Args[1:]))) }
