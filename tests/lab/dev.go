//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// dev is `shardd dev`, with the lab at its prompt.
type dev struct {
	ports ports
	dir   string
	conversation
}

func (d *dev) open(ctx context.Context) error {
	cmd := tool(ctx, "shardd", "dev", "--data", d.dir, "--port", fmt.Sprint(d.ports.node(0)), "--http", "")
	cmd.Stderr = os.Stderr
	var err error
	d.conversation, err = converse(cmd)
	if err != nil {
		return err
	}
	return d.skipTo("Type kill")
}

// obey follows the command with status, whose last line marks the end of the answer.
func (d *dev) obey(_ context.Context, line string) error {
	if _, err := fmt.Fprintf(d.input, "%s\nstatus\n", line); err != nil {
		return err
	}
	return d.skipTo("  " + nodes[len(nodes)-1] + " ")
}

func (d *dev) skipTo(prefix string) error {
	defer time.AfterFunc(patience, d.Kill).Stop()
	for d.output.Scan() {
		if strings.HasPrefix(d.output.Text(), prefix) {
			return nil
		}
	}
	return errors.New("shardd dev has stopped, or does not answer")
}

func (d *dev) logs(context.Context) string {
	var all []byte
	for _, node := range nodes {
		text, _ := os.ReadFile(filepath.Join(d.dir, node+".log"))
		all = append(all, text...)
	}
	return string(all)
}

func (d *dev) close(context.Context) error {
	if d.Process != nil {
		d.Kill()
	}
	return nil
}
