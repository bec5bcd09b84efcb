//go:build linux || darwin

package keeper

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

// identity tells a process from a later one that has its ID.
type identity struct {
	pid     int
	started int64
}

type process struct {
	identity
	parent int
	zombie bool
}

// tree is the processes that descend from this one.
type tree struct {
	// strangers were running before the tree was made. A shell that execs a program leaves it children.
	strangers map[identity]bool
	// known were members when they were last listed, and stay so if their parent dies.
	known map[identity]bool
}

// adopt returns the tree of the processes that this one starts from now on.
func adopt() (*tree, error) {
	if err := inheritOrphans(); err != nil {
		return nil, fmt.Errorf("cannot take charge of the processes that it starts: %w", err)
	}
	all, err := listProcesses()
	if err != nil {
		return nil, fmt.Errorf("cannot list processes, and so could not end those that it starts: %w", err)
	}
	t := &tree{strangers: map[identity]bool{}}
	for _, p := range all {
		t.strangers[p.identity] = true
	}
	return t, nil
}

// members lists the processes of the tree, parents first.
func (t *tree) members() (members []process) {
	all, err := listProcesses()
	if err != nil {
		return nil // The keeper still has a child, and so asks again.
	}
	self, children := os.Getpid(), map[int][]process{}
	for _, p := range all {
		switch {
		case t.strangers[p.identity]:
		case p.parent == self || t.known[p.identity]:
			members = append(members, p)
		default:
			children[p.parent] = append(children[p.parent], p)
		}
	}
	t.known = map[identity]bool{}
	for i := 0; i < len(members); i++ {
		t.known[members[i].identity] = true
		members = append(members, children[members[i].pid]...)
	}
	return members
}

// signal reports whether any member was still running.
func (t *tree) signal(s syscall.Signal) (found bool) {
	for _, p := range t.members() {
		_ = syscall.Kill(p.pid, s) // It may have ended, or be another user's, and is then waited for.
		found = found || !p.zombie
	}
	return found
}

// kill returns once no member is running.
func (t *tree) kill() {
	for t.signal(syscall.SIGKILL) {
		time.Sleep(stopPoll)
	}
}
