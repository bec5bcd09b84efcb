package machinetest

import (
	"bytes"
	"context"
	"iter"
	"runtime"
	"runtime/debug"
	"slices"
)

// task is one function of a test, run as a coroutine of the simulator. A t.Fatal in it ends the
// goroutine that resumed it too, which is the subtest's.
type task struct {
	goroutine string
	next      func() (struct{}, bool)
	yield     func(struct{}) bool
	stop      func()

	parent   *task
	children int
	joining  bool

	// abandon is set during a call, which has ctx.
	abandon func(cause error)
	ctx     context.Context
}

// stopped is what unwinds a task whose run has failed.
type stopped struct{}

func (c *Cluster) spawn(parent *task, f func()) {
	self := &task{parent: parent}
	self.next, self.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (stopped{}) {
				c.t.Fatalf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		self.goroutine, self.yield = goroutine(), yield
		f()
	})
	c.tasks = append(c.tasks, self)
	if parent != nil {
		parent.children++
	}
	c.trial.Sleep(0, func() { c.resume(self) })
}

// resume gives a task its turn, and then carries out what that has set off.
func (c *Cluster) resume(self *task) {
	c.running.Store(self)
	_, paused := self.next()
	c.running.Store(nil)
	for _, other := range c.tasks {
		if other.abandon != nil && cancelled(other.ctx) {
			other.abandon(other.ctx.Err())
			other.abandon = nil
		}
	}
	if paused {
		return
	}
	c.tasks = slices.DeleteFunc(c.tasks, func(other *task) bool { return other == self })
	if parent := self.parent; parent != nil {
		parent.children--
		if parent.children == 0 && parent.joining {
			parent.joining = false
			c.resume(parent)
		}
	}
}

func (t *task) pause() {
	if !t.yield(struct{}{}) {
		panic(stopped{})
	}
}

// stop unwinds the tasks that a failure has left behind.
func (c *Cluster) stop() {
	c.ended.Store(true)
	for _, left := range c.tasks {
		left.stop()
	}
}

// current returns the caller's task.
func (c *Cluster) current() *task {
	caller := goroutine()
	if self := c.running.Load(); self != nil && !c.ended.Load() && self.goroutine == caller {
		return self
	}
	if c.ended.Load() && slices.ContainsFunc(c.tasks, func(left *task) bool { return left.goroutine == caller }) {
		panic(stopped{}) // this is a deferred call
	}
	panic("machinetest: a Cluster was used after its test, or from a goroutine of the test's own, which no seed could replay: start that with Cluster.Go")
}

// goroutine returns the caller's name in a stack trace, such as "goroutine 7".
func goroutine() string {
	var stack [64]byte
	name, _, _ := bytes.Cut(stack[:runtime.Stack(stack[:], false)], []byte(" ["))
	return string(name)
}
