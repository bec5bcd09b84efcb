//go:build linux || darwin

package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const (
	// keeperName is the keeper's first argument. Its line's descriptor and the command follow.
	keeperName = "lock-keeper"
	// orphanGrace bounds the time between SIGTERM and SIGKILL once the program has died.
	orphanGrace = time.Second
	// stopPoll is how often the keeper looks whether the processes that it told to stop have ended.
	stopPoll = 10 * time.Millisecond
)

// init takes the process over if it was started as a keeper. It stays on the main thread, which the
// command's life is tied to on Linux.
func init() {
	if len(os.Args) < 3 || os.Args[0] != keeperName {
		return
	}
	descriptor, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return
	}
	syscall.CloseOnExec(descriptor)
	line := os.NewFile(uintptr(descriptor), "the line to the program")
	var last report
	last.Exit, err = keep(readOrders(line), os.Args[2:])
	if err != nil {
		last.NotStarted = err.Error()
	}
	_ = json.NewEncoder(line).Encode(last) // The program may have died.
	os.Exit(0)
}

// readOrders yields the program's orders, and closes the channel when the program has died.
func readOrders(line *os.File) <-chan order {
	orders := make(chan order)
	go func() {
		defer close(orders)
		decoder := json.NewDecoder(line)
		for next := (order{}); decoder.Decode(&next) == nil; {
			orders <- next
		}
	}()
	return orders
}

// keeper is the state of the process that keeps a command.
type keeper struct {
	// orders is nil once the program has died.
	orders  <-chan order
	order   order
	tree    *tree
	command int
	// exit is nil until the command has ended.
	exit *Exit
	// childEnded hears of each child's end.
	childEnded chan os.Signal
}

func keep(orders <-chan order, args []string) (Exit, error) {
	k := &keeper{orders: orders, order: <-orders, childEnded: make(chan os.Signal, 1)}
	if err := k.start(args); err != nil {
		return Exit{}, err
	}
	for k.exit == nil && now() < k.order.Term {
		k.await(min(time.Duration(k.order.Term-now()), trackInterval))
		k.tree.track()
	}

	k.tree.signal(syscall.SIGTERM)
	k.tree.signal(syscall.SIGCONT) // A process that is suspended could not act on it.
	graceOver := now() + moment(k.order.Grace)
	for !k.over() {
		if now() >= min(graceOver, k.order.Kill) {
			k.tree.signal(syscall.SIGKILL)
		}
		k.await(stopPoll)
	}
	return *k.exit, nil
}

func (k *keeper) start(args []string) (err error) {
	// The program gets these too, and decides. They are caught, since ignoring them would be inherited.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		if !signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	signal.Notify(k.childEnded, syscall.SIGCHLD)
	k.tree, err = adopt()
	if err != nil {
		return err
	}
	if now() >= k.order.Term {
		return errors.New("it was told to stop before it had started")
	}
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.SysProcAttr = commandAttributes()
	if err := command.Start(); err != nil {
		return err
	}
	k.command = command.Process.Pid
	// The command has inherited the job's process group. The keeper leaves it, so that what kills or
	// suspends the whole job spares the keeper.
	_, _ = syscall.Setsid() // Only a group's leader cannot.
	return nil
}

// await returns when an order has come or a child has ended, or after limit.
func (k *keeper) await(limit time.Duration) {
	select {
	case next, alive := <-k.orders:
		if !alive {
			k.orders = nil
			next = order{Term: now(), Kill: min(k.order.Kill, now()+moment(orphanGrace)), Grace: k.order.Grace}
		}
		k.order = next
	case <-k.childEnded:
		k.reap()
	case <-time.After(limit):
	}
}

// reap collects the children that have ended, and reports whether none is left.
func (k *keeper) reap() (childless bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
		if pid == k.command && k.exit == nil {
			k.exit = new(exitOf(status))
		}
	}
}

// over reports whether every process has ended. Where the keeper inherits orphans, having no child
// proves that, which no listing of processes could: one may fork and exit while it is being made.
func (k *keeper) over() bool { return k.reap() && len(k.tree.members()) == 0 }

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{signalBase + int(status.Signal()), "signal: " + status.Signal().String()}
	}
	return Exit{status.ExitStatus(), fmt.Sprint("exit status ", status.ExitStatus())}
}
