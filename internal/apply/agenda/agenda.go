package agenda

import (
	"container/heap"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
)

// maxErrands bounds the errands of one Take, so that it does not hold commands up.
const maxErrands = 4096

// Clock is the time as a leader has it.
type Clock struct {
	// Elapsed counts from any fixed moment, and never goes back.
	Elapsed time.Duration
	// Now is the shard's time.
	Now base.Time
	// Timeout is the election timeout, which is the unit of every wait.
	Timeout time.Duration
}

// Agenda is one shard's index. A nil *Agenda has no locks.
type Agenda struct {
	space base.Space
	clock Clock
	// queue holds the tasks that have no errand out. serial numbers them as they are put there.
	queue  taskHeap
	serial uint64

	transactions transactions
	outboxes     outboxes
	census       census
}

// New returns an empty agenda for a shard of space.
func New(space base.Space, clock Clock) *Agenda { return &Agenda{space: space, clock: clock} }

// SetClock comes before the other calls of each job.
func (a *Agenda) SetClock(clock Clock) { a.clock = clock }

// Record is a key record. A time of zero means that it has been deleted.
type Record struct {
	Kind      *wire.KeyRecordKind
	Key, Name string
	Time      base.Time
	Value     []byte
}

// Note follows a change to a key record, whose value it does not keep. It fails if that does not decode.
func (a *Agenda) Note(r Record) error {
	switch r.Kind {
	case wire.LockRecord:
		return a.noteLockRecord(r)
	case wire.OutboxRecord:
		return a.noteOutboxRecord(r)
	default:
		return nil
	}
}

// Errand is a command for some keys. Once all have taken it, Report goes to From with the last one's result.
type Errand struct {
	// Task is for the Ending, and means nothing to whoever runs the errand.
	Task      *Task
	To        []base.Address
	Operation string
	Argument  []byte

	From base.Address
	// Then is the command that takes the report. There is none if it is empty.
	Then   string
	Report *pb.Errand
	// Unhurried is set if the report only tidies up, so that it can wait to go with others.
	Unhurried bool
	// Patience bounds the wait for a key that holds the errand up.
	Patience time.Duration
}

// Ending says that an errand is no longer out, whatever it has achieved.
type Ending struct {
	Task *Task
	// Why is what held it up, if anything did.
	Why string
	// If Timed is set, the next errand is worth making after Wait.
	Timed bool
	Wait  time.Duration
}

// Task is something that needs errands until it is gone.
type Task struct {
	owner   *Agenda
	subject subject
	// place is its index in the queue, plus one. It is zero if the task is not there.
	place  int
	due    time.Duration
	serial uint64
	out    bool
	gone   bool
	// tries counts the errands since its subject last changed.
	tries int
	why   string
}

// subject is a lock, a transaction's record or a pair of keys.
type subject interface {
	// wait returns how long after a change the first errand is due.
	wait(Clock) time.Duration
	errand(a *Agenda, applied Applied) Errand
}

// Applied is the shard's applied state.
type Applied struct {
	Time base.Time
	// Message returns one that waits in a key's outbox.
	Message func(key string, number base.Revision) []byte
}

// changed starts a task's errands afresh.
func (a *Agenda) changed(t *Task) {
	t.tries, t.why = 0, ""
	if !t.out {
		a.schedule(t, t.subject.wait(a.clock))
	}
}

func (a *Agenda) schedule(t *Task, wait time.Duration) {
	a.serial++
	t.due, t.serial = a.clock.Elapsed+wait, a.serial
	if t.place == 0 {
		heap.Push(&a.queue, t)
	} else {
		heap.Fix(&a.queue, t.place-1)
	}
}

func (a *Agenda) remove(t *Task) {
	t.gone = true
	if t.place != 0 {
		heap.Remove(&a.queue, t.place-1)
	}
}

// Ended takes an errand back. It ignores one of another agenda's.
func (a *Agenda) Ended(e Ending) {
	t := e.Task
	if t.owner != a || t.gone {
		return
	}
	t.out, t.why = false, strings.ToValidUTF8(e.Why, "\uFFFD")
	switch {
	case t.tries == 0:
		a.schedule(t, t.subject.wait(a.clock))
	case e.Timed:
		a.schedule(t, e.Wait)
	default:
		a.schedule(t, waiting.Backoff{Min: a.clock.Timeout / 10, Max: 5 * a.clock.Timeout}.After(t.tries))
	}
}

// Take returns the errands that are due. Each must come back to Ended.
func (a *Agenda) Take(applied Applied) (errands []Errand) {
	for len(a.queue) > 0 && a.queue[0].due <= a.clock.Elapsed && len(errands) < maxErrands {
		t, _ := heap.Pop(&a.queue).(*Task)
		t.out = true
		t.tries++
		e := t.subject.errand(a, applied)
		e.Task, e.Patience = t, waiting.Backoff{Min: a.clock.Timeout, Max: 10 * a.clock.Timeout}.After(t.tries)
		errands = append(errands, e)
	}
	return errands
}

// Next returns the reading of Clock.Elapsed at which Take or Backlog is next worth calling, if there is one.
func (a *Agenda) Next() (at time.Duration, found bool) {
	if a.needsCensus() {
		at, found = a.census.next, true
	}
	if len(a.queue) > 0 && (!found || a.queue[0].due < at) {
		at, found = a.queue[0].due, true
	}
	return at, found
}

func (a *Agenda) address(key string) base.Address { return base.Address{Space: a.space.ID, Key: key} }

// taskHeap is a heap whose top is the task that is due first.
type taskHeap []*Task

func (h taskHeap) Len() int { return len(h) }

func (h taskHeap) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].serial < h[j].serial
}

func (h taskHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *taskHeap) Push(x any) {
	t, _ := x.(*Task)
	*h = append(*h, t)
	t.place = len(*h)
}

func (h *taskHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.place = nil, (*h)[:last], 0
	return t
}
