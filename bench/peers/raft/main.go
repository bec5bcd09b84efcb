// Command raft is a key-value server on hashicorp/raft, for the benchmark alone.
//
// The library has no client protocol, so the server that is given -control founds and leads every
// group, and runs the benchmark's load in its own process.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"path/filepath"
	"strings"

	"github.com/shardd/shardd/bench/load"
)

func main() {
	self := flag.Int("index", 0, "this server's place in each group's list")
	dir := flag.String("data", "", "the directory for logs and snapshots")
	control := flag.String("control", "", "where to take the benchmark's orders, once this server leads every group")
	flag.Parse()
	log.Fatal(serve(*self, *dir, *control, flag.Args()))
}

// serve runs one group for each list of addresses, until it fails.
func serve(self int, dir, control string, lists []string) error {
	var all store
	for i, list := range lists {
		g, err := openGroup(filepath.Join(dir, fmt.Sprint(i)), strings.Split(list, ","), self, control != "")
		if err != nil {
			return fmt.Errorf("group %d: %w", i, err)
		}
		all = append(all, g)
	}
	if control == "" {
		select {}
	}
	for _, g := range all {
		for leads := false; !leads; {
			leads = <-g.raft.LeaderCh()
		}
	}
	listener, err := net.Listen("tcp", control)
	if err != nil {
		return err
	}
	return load.Serve(context.Background(), listener, load.NewDriver(all))
}
