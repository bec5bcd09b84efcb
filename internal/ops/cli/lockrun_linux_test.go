package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/shardd/shardd/machine/lock"
)

// family starts a child that ignores SIGTERM, and an orphan in a session of its own that does too.
// Each of the three shells prints its process ID, and the first its parent's and the token too.
const family = `echo $$ $PPID $SHARDD_FENCING_TOKEN
sh -c 'trap "" TERM HUP INT; echo $$; exec sleep 120' &
(setsid sh -c 'trap "" TERM HUP INT; echo $$; exec sleep 120' &)
read -r line`

// holder is a lock run of family.
type holder struct {
	*exec.Cmd
	input   io.Closer
	parent  int
	token   uint64
	members [3]int
}

func startHolder(t *testing.T, n *loneNode, name, ttl string) *holder {
	h := &holder{Cmd: n.shardctl(t, "lock", "run", "lock", name, "--ttl", ttl, "--kill-after", "100ms", "--", "sh", "-c", family)}
	h.Env = append(h.Env, "GORACE=atexit_sleep_ms=0")
	h.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, stdout := pipe(t)
	stdin, input := pipe(t)
	h.Stdin, h.Stdout, h.input = stdin, stdout, input
	check(t, h.Start())
	check(t, stdout.Close())
	t.Cleanup(func() {
		_ = h.Process.Kill()
		_ = h.Wait()
	})
	_, err := fmt.Fscan(bufio.NewReader(output), &h.members[0], &h.parent, &h.token, &h.members[1], &h.members[2])
	check(t, err)
	return h
}

func (h *holder) mustBeGone(t *testing.T) {
	t.Helper()
	for _, pid := range h.members {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		if err == nil && !strings.Contains(string(stat), ") Z ") {
			t.Errorf("a process still runs: %.30s", stat)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func TestLockRunEndsAllThatItStartedBeforeTheLockPassesOn(t *testing.T) {
	t.Parallel()
	// Children inherit a signal that is ignored, as under nohup, but not one that has a handler.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	n := planNode(t, "shardd").found(t, "lock")
	locks := lock.NewLocks(n.client.Space("lock"))
	send := func(s syscall.Signal) func(*holder) error {
		return func(h *holder) error { return h.Process.Signal(s) }
	}
	// Only the endings that leave the lock to expire need a short TTL.
	const short, long = "5s", "1h"
	endings := []struct {
		name, ttl string
		end       func(*holder) error
	}{
		{"SIGTERM", long, send(syscall.SIGTERM)},
		{"SIGINT", long, send(syscall.SIGINT)},
		{"SIGHUP", long, send(syscall.SIGHUP)},
		{"the command exits", long, func(h *holder) error { return h.input.Close() }},
		{"its parent is killed", long, func(h *holder) error { return syscall.Kill(h.parent, syscall.SIGKILL) }},
		{"SIGKILL", short, send(syscall.SIGKILL)},
		{"SIGSTOP", short, send(syscall.SIGSTOP)},
		{"the job is killed", short, func(h *holder) error { return syscall.Kill(-h.Process.Pid, syscall.SIGKILL) }},
	}
	holders := make([]*holder, len(endings))
	for i, ending := range endings {
		holders[i] = startHolder(t, n, ending.name, ending.ttl)
		check(t, ending.end(holders[i]))
	}
	for i, ending := range endings {
		t.Run(ending.name, func(t *testing.T) {
			_, err := locks.Acquire(patientContext(t), ending.name, patience)
			holders[i].mustBeGone(t)
			check(t, err)
		})
	}
	t.Run("the lock is lost", func(t *testing.T) {
		h := startHolder(t, n, "lost", short)
		check(t, locks.Release(patientContext(t), "lost", h.token))
		if err := h.Wait(); h.ProcessState.ExitCode() != 4 {
			t.Errorf("it ended with %v", err)
		}
		h.mustBeGone(t)
	})
}

func openTerminal(t *testing.T) (master, terminal *os.File) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = master.Close() })
	check(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	check(t, err)
	return master, terminal
}

func TestLockRunLeavesItsCommandTheTerminalAndOtherDescriptors(t *testing.T) {
	t.Parallel()
	master, terminal := openTerminal(t)
	third, writer := pipe(t)
	n := planNode(t, "shardd").found(t, "lock")
	cmd := n.shardctl(t, "lock", "run", "lock", "name", "--", "sh", "-c", `read a </dev/tty; read b <&3; echo "got $a $b"`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = terminal, terminal, terminal, []*os.File{third}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, cmd.Start())
	check(t, terminal.Close())
	_, _ = fmt.Fprintln(master, "typed")
	_, _ = fmt.Fprintln(writer, "piped")
	screen, _ := io.ReadAll(master) // A terminal's end is an error.
	if err := cmd.Wait(); err != nil || !strings.Contains(string(screen), "got typed piped") {
		t.Errorf("it ended with %v, and printed %q", err, screen)
	}
}
