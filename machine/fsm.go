package machine

import (
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/shardd/shardd/internal/definition"
)

// StateMachine is the classic kind of machine, which keeps its own state in memory. Its commands are
// Cs with results R, and its queries are Qs with answers A, all encoded as any argument or result is.
//
// Each replica of each shard has an instance, and calls one method at a time, so it needs no lock.
// An instance may be dropped at any time and made again, by Restore and then Apply of the commands
// since. So it must hold nothing but memory, and its methods must have no effect outside it.
type StateMachine[C, R, Q, A any] interface {
	// Apply runs a command, and must depend only on its arguments and the state. An error is a result
	// like any other, and undoes nothing. A panic undoes the command, at the cost of a new instance.
	Apply(e Entry, command C) (R, error)
	// Query must change nothing. key is the one that the call named.
	Query(key string, query Q) (A, error)
	// Snapshot writes all of the state, and changes none. Its bytes may differ between replicas.
	Snapshot(w io.Writer) error
	// Restore reads what Snapshot wrote, on this node or another. It is only called on a new instance.
	Restore(r io.Reader) error
}

// Entry is what the shard's log says about a command. It is the same on every replica, and each time
// that the command is applied to a new instance.
type Entry struct {
	// Key is the one that the call named, and that chose the shard.
	Key string
	// Revision is above that of every earlier command of the shard, though not always by one.
	Revision uint64
	// Time is the shard's, in UTC. It never goes back.
	Time time.Time
	// Version is that of the machine in the shard, which may be below this build's.
	Version int
}

// FSM is a [StateMachine] as nodes and callers see it.
type FSM[C, R, Q, A any] struct {
	// Machine is what a node is given. It can take errors from [NewError], and nothing else.
	Machine *Machine
	// Apply is the command named "apply".
	Apply *Command[C, R]
	// Query is the query named "query".
	Query *Query[Q, A]
}

// NewFSM returns a machine whose state is an S for each shard. Such shards move, but are never split
// or merged: a space keeps those that it was made with, and a call's key chooses among them.
//
// newState returns an empty state. NewFSM calls it twice, and panics if it gets nil or the same
// pointer again. It also panics where [New] and [NewCommand] do.
func NewFSM[S StateMachine[C, R, Q, A], C, R, Q, A any](name string, newState func() S, settings ...Setting) *FSM[C, R, Q, A] {
	m := New(name, settings...)
	if why := whyNotFresh(newState); why != "" {
		panic(fmt.Sprintf("machine: cannot make FSM %q: %s", name, why))
	}
	f := &FSM[C, R, Q, A]{Machine: m, Apply: &Command[C, R]{}, Query: &Query[Q, A]{}}
	state := func(store definition.Store) S { return store.(definition.Holder).Instance().(S) }
	f.Apply.op.register(register(m, "command", "apply"), false, nil, func(store definition.Store, command C) (R, error) {
		e := Entry{Key: store.Key(), Revision: uint64(store.NextRevision()), Time: store.Now().Std(), Version: int(store.Version())}
		return state(store).Apply(e, command)
	})
	f.Query.op.register(register(m, "query", "query"), true, nil, func(store definition.Store, query Q) (A, error) {
		return state(store).Query(store.Key(), query)
	})
	m.engine().MakeFSM(func() definition.Instance { return newState() })
	return f
}

// whyNotFresh catches a function that would have all shards share one state.
func whyNotFresh[S any](newState func() S) string {
	if newState == nil {
		return "the function that makes its state is nil"
	}
	first, second := reflect.ValueOf(newState()), reflect.ValueOf(newState())
	// All pointers to an empty struct may be equal.
	refers := first.Kind() == reflect.Map || first.Kind() == reflect.Pointer && first.Type().Elem().Size() > 0
	switch {
	case !first.IsValid() || refers && first.IsNil():
		return "the function that makes its state returned nil"
	case refers && first.Kind() == second.Kind() && first.UnsafePointer() == second.UnsafePointer():
		return "the function that makes its state returned the same one twice: every replica needs a new one"
	}
	return ""
}
