//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	// Or a reader that goes away would kill the lab, and leave its containers behind.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, strings.Join(os.Args[1:], " "))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

// cluster is three nodes that obey the commands of dev's prompt.
type cluster interface {
	// open starts the nodes. close follows even if it fails.
	open(ctx context.Context) error
	// obey returns once the command is in force.
	obey(ctx context.Context, line string) error
	// logs returns the end of the nodes' logs.
	logs(ctx context.Context) string
	close(ctx context.Context) error
}

func run(ctx context.Context, mode string) (err error) {
	switch mode {
	case "relay":
		return serveRelay(ctx)
	case "", "dev", "prompt":
	default:
		return fmt.Errorf("unknown argument %q: give dev, prompt or none", mode)
	}
	l := &lab{ctx: ctx}
	l.ports, err = freePorts()
	if err != nil {
		return err
	}
	l.dir, err = os.MkdirTemp("", "shardd-lab-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(l.dir)) }()
	l.cluster = newCompose(l.ports)
	if mode == "dev" {
		l.cluster = &dev{ports: l.ports, dir: filepath.Join(l.dir, "dev")}
	}
	after := context.WithoutCancel(ctx)
	defer func() {
		if err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, l.cluster.logs(after))
		}
		err = errors.Join(err, l.cluster.close(after))
	}()
	if err := l.cluster.open(ctx); err != nil {
		return err
	}
	if err := l.try(l.found); err != nil {
		return err
	}
	if mode == "prompt" {
		return l.prompt()
	}
	return l.runSteps()
}
