// Package queue is an example machine in which each key is a job queue.
//
// A worker pops a job, which hides it for a while, and acknowledges it when the work is done. If
// the worker dies, the job shows again and goes to another. So a job is done at least once.
package queue

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/shardd/shardd/machine"
)

// The bounds of a visibility timeout. One outside them is most likely in the wrong unit.
const (
	MinTimeout = 100 * time.Millisecond
	MaxTimeout = 12 * time.Hour
)

// MaxBodyBytes keeps a job small enough to be returned, whatever JSON makes of its characters.
const MaxBodyBytes = 256 << 10

var (
	// Machine is what a node needs to serve queues.
	Machine = machine.New("queue")
	// ErrTimeout refuses a visibility timeout that is out of bounds.
	ErrTimeout = machine.NewError(Machine, "bad visibility timeout")
	// ErrTooLarge refuses a body of more than MaxBodyBytes.
	ErrTooLarge = machine.NewError(Machine, "the job is too large")
	// ErrNotText refuses a body that is not UTF-8.
	ErrNotText = machine.NewError(Machine, "the job is not UTF-8 text: write raw bytes in base64")
	// ErrNotHeld refuses a receipt whose job is done, or has gone to another worker.
	ErrNotHeld = machine.NewError(Machine, "the job is done, or another worker has it")

	jobs = machine.NewTable[uint64, job](Machine, "jobs")
	// line has every job's ID, in the order in which they are or will be visible.
	line = machine.NewTable[string, uint64](Machine, "line")
	size = machine.NewValue[int](Machine, "size")
)

// Receipt names one delivery of a job. Attempt counts from 1, so a worker can give up on a job that
// keeps failing.
type Receipt struct {
	ID      uint64 `json:"id"`
	Attempt int    `json:"attempt"`
}

// Job is what a worker gets.
type Job struct {
	Receipt
	Body string `json:"body"`
}

type job struct {
	Job
	Visible time.Time `json:"visible"`
}

// place sorts by time, and then by ID.
func (j job) place() string { return fmt.Sprintf("%016x%016x", j.Visible.UnixMicro(), j.ID) }

// showAt puts j in the line, in place of any earlier self.
func showAt(tx *machine.Tx, j job, at time.Time) {
	line.Delete(tx, j.place())
	j.Visible = at
	line.Set(tx, j.place(), j.ID)
	jobs.Set(tx, j.ID, j)
}

// Push adds a job, whose body is text, and returns its ID.
var Push = machine.NewCommand(Machine, "push", func(tx *machine.Tx, body string) (uint64, error) {
	if len(body) > MaxBodyBytes {
		return 0, ErrTooLarge.With(fmt.Sprintf("the limit is %d bytes", MaxBodyBytes))
	}
	if !utf8.ValidString(body) {
		return 0, ErrNotText
	}
	id := tx.NextRevision() // never used again, even after the queue has been empty
	showAt(tx, job{Job: Job{Receipt{ID: id}, body}}, tx.Now())
	size.Set(tx, size.Get(tx)+1)
	return id, nil
})

// Pop returns the job that has been visible the longest, and hides it for the timeout. It blocks
// until there is one, or the caller's context ends.
var Pop = machine.NewCommand(Machine, "pop", func(tx *machine.Tx, timeout time.Duration) (Job, error) {
	if timeout < MinTimeout || timeout > MaxTimeout {
		return Job{}, ErrTimeout.With(fmt.Sprintf("%v is not from %v to %v", timeout, MinTimeout, MaxTimeout))
	}
	for _, id := range line.Ascend(tx) {
		first := jobs.Get(tx, id)
		if first.Visible.After(tx.Now()) {
			return Job{}, tx.Wait(first.Visible)
		}
		first.Attempt++
		showAt(tx, first, tx.Now().Add(timeout))
		return first.Job, nil
	}
	return Job{}, tx.Wait(time.Time{})
})

// Ack deletes a job that is done. It works after the timeout too, until the job is popped again.
var Ack = machine.NewCommand(Machine, "ack", func(tx *machine.Tx, r Receipt) (struct{}, error) {
	j, ok := jobs.Lookup(tx, r.ID)
	if !ok || j.Attempt == 0 || j.Attempt != r.Attempt {
		return struct{}{}, ErrNotHeld
	}
	jobs.Delete(tx, j.ID)
	line.Delete(tx, j.place())
	size.Set(tx, size.Get(tx)-1)
	if size.Get(tx) == 0 {
		tx.DeleteKey()
	}
	return struct{}{}, nil
})

// Len counts the jobs that are not done, hidden or not.
var Len = machine.NewQuery(Machine, "len", func(v *machine.View, _ struct{}) (int, error) {
	return size.Get(v), nil
})
