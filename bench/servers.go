package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/shardd/shardd/internal/testkit/child"
)

const replicas = 3

// servers is the processes of one run.
type servers struct {
	binary, dir string
	// fail ends the run, when a server exits without being told to.
	fail context.CancelCauseFunc
	all  []*server
}

type server struct {
	name     string
	args     []string
	process  *child.Process
	signaled atomic.Bool
}

func serverName(i int) string { return fmt.Sprintf("n%d", i+1) }

func (s *servers) dataDir(name string) string { return filepath.Join(s.dir, name) }

// launch starts a server, with its output in a file beside its data.
func (s *servers) launch(name string, args ...string) error {
	cmd := exec.Command(s.binary, args...)
	// Servers take settings from their variables too, which would make the stated ones untrue.
	cmd.Env = child.EnvironWithout(strings.ToUpper(filepath.Base(s.binary)) + "_")
	process, err := child.StartLogged(cmd, s.dataDir(name)+".log")
	if err != nil {
		return err
	}
	started := &server{name: name, args: args, process: process}
	s.all = append(s.all, started)
	go func() {
		state := process.State()
		if !started.signaled.Load() {
			s.fail(fmt.Errorf("server %s exited by itself: %v", name, state))
		}
	}()
	return nil
}

func (s *servers) named(name string) (*server, error) {
	for _, candidate := range s.all {
		if candidate.name == name {
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("no server is named %q", name)
}

// kill kills the servers that are left, and waits for them.
func (s *servers) kill() {
	for _, running := range s.all {
		running.signaled.Store(true)
		_ = running.process.Signal(os.Kill) // All are signalled before any is waited for, so that they die together.
	}
	for _, running := range s.all {
		<-running.process.Exited()
	}
}

// relaunch follows kill, and starts each server again on its data.
func (s *servers) relaunch() error {
	killed := s.all
	s.all = nil
	for _, old := range killed {
		if err := s.launch(old.name, old.args...); err != nil {
			return err
		}
	}
	return nil
}

// close kills the servers, and removes their data but not their logs.
func (s *servers) close() error {
	s.kill()
	for _, killed := range s.all {
		if err := os.RemoveAll(s.dataDir(killed.name)); err != nil {
			return err
		}
	}
	return nil
}

// stop sends a signal, and waits for the server to exit.
func (s *server) stop(ctx context.Context, signal os.Signal) error {
	s.signaled.Store(true)
	if err := s.process.Signal(signal); err != nil {
		return err
	}
	select {
	case <-s.process.Exited():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for server %s to exit: %w", s.name, ctx.Err())
	}
}

// freeAddresses returns n loopback addresses that were free a moment ago.
func freeAddresses(n int) ([]string, error) {
	var addresses []string
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until the end, so that they differ
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
