package proctest

import (
	"strings"
	"syscall"
	"testing"
)

func TestNodeThatExitsByItselfIsReported(t *testing.T) {
	binary, err := Bankd.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	c, err := Start(t.Context(), Options{Binary: binary, Dir: t.TempDir(), Nodes: 1})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := c.Watch(t.Context())
	defer cancel()
	// Even a clean exit counts, if the cluster did not ask for it.
	c.Nodes[0].process.signal(syscall.SIGTERM)
	<-ctx.Done()
	if err := c.Close(); err == nil || !strings.Contains(err.Error(), "node n1 ended with exit status 0") {
		t.Errorf("Close returned %v", err)
	}
}
