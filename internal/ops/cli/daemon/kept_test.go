package daemon

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/node"
)

// leaveNode leaves the directory of a stopped node in parent, with a log beside it. ready gives it dev's spaces.
func leaveNode(t *testing.T, parent, name string, ready bool) {
	t.Helper()
	data := filepath.Join(parent, name)
	n, err := node.Start(t.Context(), node.Config{
		Name: name, Data: data, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	if ready {
		_, err = makeReady(t.Context(), []string{n.Address()}, false)
	} else {
		_, err = n.Client().Admin().Init(t.Context(), client.InitOptions{Nodes: 1})
	}
	if err := errors.Join(err, n.Close(), os.WriteFile(data+".log", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestDevTakesOnlyItsOwnNodesForAKeptCluster(t *testing.T) {
	for name, c := range map[string]struct {
		node           string
		ready, refused bool
		then           func(data string) error
	}{
		"a served node with dev's name": {node: "n1", refused: true},
		"a served node of another name": {node: "alpha", ready: true, refused: true},
		"a served node with dev's spaces": {node: "n1", ready: true, refused: true,
			then: func(data string) error { return os.Remove(data + ".log") }},
		"a node that dev has marked":     {node: "n1", then: markAsDev},
		"a node of dev's from before it": {node: "n1", ready: true},
	} {
		t.Run(name, func(t *testing.T) {
			opts := devOptions{nodes: 1, port: 1, data: t.TempDir()}
			leaveNode(t, opts.data, c.node, c.ready)
			if c.then != nil {
				if err := c.then(filepath.Join(opts.data, c.node)); err != nil {
					t.Fatal(err)
				}
			}
			err := opts.settle(false)
			if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "dev did not make") {
				t.Errorf("got %v", err)
			}
		})
	}
}
