//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/shardd/shardd/internal/testkit/child"
)

// apart returns a command with a process group of its own, which Ctrl-C does not reach.
func apart(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return signalGroup(cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// tool returns a command for a program in bin. The user's settings, which are for another
// cluster, do not reach it.
func tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := apart(ctx, filepath.Join("bin", name), args...)
	cmd.Env = child.EnvironWithout("SHARD")
	return cmd
}

func signalGroup(leader int, signal syscall.Signal) error { return syscall.Kill(-leader, signal) }

// conversation is a process, with its input and the lines of its output.
type conversation struct {
	*child.Process
	input  io.Writer
	output *bufio.Scanner
}

// converse starts cmd. What it printed can still be read once it has exited.
func converse(cmd *exec.Cmd) (conversation, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return conversation{}, err
	}
	output, printed, err := os.Pipe()
	if err != nil {
		return conversation{}, err
	}
	defer printed.Close()
	cmd.Stdout = printed
	process, err := child.Start(cmd)
	return conversation{process, input, bufio.NewScanner(output)}, err
}

// request returns the body of a 200.
func request(ctx context.Context, method, url string, body io.Reader) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, text)
	}
	return string(text), err
}
