package machine

import (
	"context"
	"fmt"
)

// Caller carries calls to a space. A client's Space is one; wrap it for tracing, or replace it in a
// test.
type Caller interface {
	// Call returns the operation's encoded result.
	Call(ctx context.Context, req Request) ([]byte, error)
}

// Request is one call, with its types erased.
type Request struct {
	Machine, Operation, Key string
	// Argument is encoded. It may be kept, but must not be changed.
	Argument []byte
	// Query tells a query from a command. Read applies only to a query.
	Query bool
	Read  Consistency
}

// Consistency is how current a query's answer must be.
type Consistency uint8

const (
	// Linearizable sees every write that was acknowledged before the query began. It is the default.
	Linearizable Consistency = iota
	// Log promises the same by passing through the shard's log, at the cost of a write.
	Log
	// Stale sees what some replica has applied, however old. It works without a majority.
	Stale
)

func (c Consistency) String() string {
	switch c {
	case Linearizable:
		return "linearizable"
	case Log:
		return "log"
	case Stale:
		return "stale"
	default:
		return fmt.Sprintf("Consistency(%d)", uint8(c))
	}
}

// Option adjusts one call.
type Option struct {
	read Consistency
}

// Read sets a query's consistency. It has no effect on a command, which always goes through the log.
func Read(c Consistency) Option { return Option{read: c} }
