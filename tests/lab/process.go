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
	"slices"
	"strings"
	"syscall"
)

// apart returns a command with a process group of its own, which Ctrl-C does not reach.
func apart(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return signalGroup(cmd, syscall.SIGKILL) }
	return cmd
}

// tool returns a command for a program in bin. The user's settings, which are for another
// cluster, do not reach it.
func tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := apart(ctx, filepath.Join("bin", name), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "SHARD") })
	return cmd
}

func signalGroup(cmd *exec.Cmd, signal syscall.Signal) error {
	return syscall.Kill(-cmd.Process.Pid, signal)
}

// end kills a command that was started, unless it has been waited for.
func end(cmd *exec.Cmd) {
	if cmd.ProcessState == nil {
		_ = cmd.Cancel()
		_ = cmd.Wait()
	}
}

// converse starts cmd, and returns its input and the lines of its output.
func converse(cmd *exec.Cmd) (io.Writer, *bufio.Scanner, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return input, bufio.NewScanner(output), cmd.Start()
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
