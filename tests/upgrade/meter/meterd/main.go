// Command meterd is shardd with the meter machine in it. As
//
//	meterd load NAME ENDPOINTS
//
// it is that machine's client instead: it runs a meter.Load until its standard input ends, and prints
// each receipt as a line of JSON.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"strings"
	"sync"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/tests/upgrade/meter"
)

func main() {
	if len(os.Args) != 4 || os.Args[1] != "load" {
		shardd.Main(meter.Machine)
		return
	}
	if err := load(context.Background(), os.Args[2], strings.Split(os.Args[3], ",")); err != nil {
		log.Fatal(err)
	}
}

func load(ctx context.Context, name string, endpoints []string) error {
	c, err := client.Dial(ctx, client.Config{Endpoints: endpoints})
	if err != nil {
		return err
	}
	defer c.Close()
	stop := make(chan struct{})
	go func() {
		defer close(stop)
		_, _ = io.Copy(io.Discard, os.Stdin) // An error ends the input too.
	}()
	var printing sync.Mutex
	report := func(r meter.Receipt) {
		printing.Lock()
		defer printing.Unlock()
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			log.Fatal(err)
		}
	}
	return meter.Load{Client: c, Name: name, Report: report}.Run(ctx, stop)
}
