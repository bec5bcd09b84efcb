package lock

import (
	"fmt"
	"time"

	"github.com/shardd/shardd/machine"
)

// MaxWaiters bounds a lock's queue, since a roll call wakes all of it.
const MaxWaiters = 1024

const (
	// turnTime is how long a free lock waits for the first in its queue, before a roll call.
	turnTime = time.Second
	// rollCallTime is how long waiters have to answer one. It starts only once the shard has a
	// leader to announce it.
	rollCallTime = 2 * time.Second
)

// waiters holds, for each ticket, the last roll call that its waiter answered. Tickets are
// revisions, so they sort in order of arrival and are never reused.
var waiters = machine.NewTable[uint64, uint64](Machine, "q")

var rollCall = machine.NewDerived(Machine, "roll_call", func(v *machine.View) uint64 { return stored.Get(v).RollCall })

// A Wait changes nothing, so joining the queue is a command of its own. The waiting is a query,
// which keeps it out of the log, and the command that takes the lock never waits, so its caller
// knows how long ago the TTL can have started.
var (
	queueCommand = machine.NewCommand(Machine, "queue", queue)
	awaitQuery   = machine.NewQuery(Machine, "await", await)
	leaveCommand = machine.NewCommand(Machine, "leave", leave)
)

type claim struct {
	TTL lifetime `json:"ttl" machine:"duration"`
	// Ticket is the caller's place in the queue, if it has had one.
	Ticket uint64 `json:"ticket"`
}

// standing has one of its fields set.
type standing struct {
	Token  uint64 `json:"token,omitzero"`
	Ticket uint64 `json:"ticket,omitzero"`
}

// queue takes the lock if it is the caller's turn. Otherwise it keeps the caller's place, or gives
// it one at the back.
func queue(tx *machine.Tx, arg claim) (standing, error) {
	if err := arg.TTL.check(); err != nil {
		return standing{}, err
	}
	s := stored.Get(tx)
	_, queued := waiters.Lookup(tx, arg.Ticket)
	switch {
	case s.Token == 0 && s.Waiters == 0:
		return standing{Token: grant(tx, s, arg.TTL)}, nil
	case s.Token == 0 && queued && first(tx) == arg.Ticket:
		waiters.Delete(tx, arg.Ticket)
		s.Waiters--
		return standing{Token: grant(tx, s, arg.TTL)}, nil
	case queued:
	case s.Waiters >= MaxWaiters:
		return standing{}, ErrQueueFull.With(fmt.Sprintf("the limit is %d for one lock", MaxWaiters))
	default:
		arg.Ticket = tx.NextRevision()
		s.Waiters++
		stored.Set(tx, s)
	}
	waiters.Set(tx, arg.Ticket, s.RollCall)
	return standing{Ticket: arg.Ticket}, nil
}

// await returns once the waiter has something to do: take the lock, answer a roll call, or join again.
//
// Only the first waiter reads the lock itself. Each other reads its own row and the one ahead, so a lock that
// changes hands concerns two of them, however long the queue.
func await(v *machine.View, ticket uint64) (none, error) {
	answered, queued := waiters.Lookup(v, ticket)
	if !queued || answered < rollCall.Get(v) || !anyAhead(v, ticket) && stored.Get(v).Token == 0 {
		return none{}, nil
	}
	return none{}, v.Wait(time.Time{})
}

func anyAhead(v *machine.View, ticket uint64) bool {
	for range waiters.DescendRange(v, 0, ticket) {
		return true
	}
	return false
}

func leave(tx *machine.Tx, ticket uint64) (none, error) {
	if _, queued := waiters.Lookup(tx, ticket); queued {
		waiters.Delete(tx, ticket)
		s := stored.Get(tx)
		s.Waiters--
		save(tx, s)
	}
	return none{}, nil
}

// callRoll drops the waiters that missed the roll call under way, if there is one, and starts another.
func callRoll(tx *machine.Tx, s state) state {
	for ticket, answered := range waiters.Ascend(tx) {
		if answered < s.RollCall {
			waiters.Delete(tx, ticket)
			s.Waiters--
		}
	}
	s.RollCall = tx.NextRevision()
	return s
}

func first(r machine.Reader) uint64 {
	for ticket := range waiters.Ascend(r) {
		return ticket
	}
	return 0
}
