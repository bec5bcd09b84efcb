package node

import (
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/shardd/shardd/internal/storage/disk"
)

// copyData returns a copy of a stopped node's data directory.
func (c *cluster) copyData(i int) string {
	c.t.Helper()
	dir := c.t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(c.configs[i].Data)); err != nil {
		c.t.Fatal(err)
	}
	return dir
}

// heardBy waits until node i works with node j, which has then stored i's start.
func (c *cluster) heardBy(i, j int) {
	c.t.Helper()
	self := c.nodes[i].disk.Identity()
	c.eventually("the peer has stored the start", func() bool {
		for _, m := range c.nodes[j].disk.Lineage().Peers {
			if m.Node == self.Node && m.Boot == self.Boot {
				return true
			}
		}
		return false
	})
}

// refusedStart returns why a node stops, at its start or soon after.
func (c *cluster) refusedStart(i int) (err error) {
	c.t.Helper()
	if c.nodes[i], err = Start(c.ctx, c.configs[i]); err != nil {
		return err
	}
	return c.awaitStop(i)
}

func TestOlderCopyStopsUntilAnOperatorAcceptsIt(t *testing.T) {
	c := plan(t, 3).timeout(briskTimeout).run()
	c.awaitFull()
	c.stop(1)
	old := c.copyData(1)
	c.start(1)
	c.heardBy(1, 2)
	c.kill(2)
	must(c.store(0).Put(c.ctx, "k", []byte("acknowledged")))(t)
	c.kill(0)
	c.kill(1)

	c.configs[1].Data = old
	c.start(2)
	err := c.refusedStart(1)
	wantError(t, err, old, "older copy", `"n3"`, "keep this one")
	c.kill(2)
	c.configs[1].AcceptOlderCopy = "another"
	if again := c.refusedStart(1); !errors.Is(again, disk.ErrOlderCopy) {
		t.Fatalf("with no witness, it stops with %v", again)
	}

	c.start(0)
	c.start(2)
	c.wantValue(c.store(2), "k", "acknowledged")
	c.configs[1].AcceptOlderCopy = regexp.MustCompile(`--accept-older-copy=(\w+)`).FindStringSubmatch(err.Error())[1]
	c.start(1)
	c.heardBy(1, 0)
	c.awaitFull()
	c.wantValue(c.store(1), "k", "acknowledged")
}

func TestSecondProcessFromACopyStopsAndTheFirstRunsOn(t *testing.T) {
	c := running(t, 3)
	c.awaitFull()
	c.stop(1)
	twin := c.configs[1]
	twin.Data, twin.Listen = c.copyData(1), freeAddresses(t, 1)[0]
	c.start(1)
	c.heardBy(1, 0)
	c.heardBy(1, 2)
	c.awaitFull()

	c.configs, c.nodes = append(c.configs, twin), append(c.nodes, nil)
	wantError(t, c.refusedStart(3), "already running", c.nodes[1].Address())
	c.kill(2)
	must(c.store(0).Put(c.ctx, "k", []byte("needs n2")))(t)
}
