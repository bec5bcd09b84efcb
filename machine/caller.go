package machine

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/internal/calling"
)

// Caller carries calls to a space. A client's Space is one; wrap it for tracing, or replace it in a
// test.
type Caller interface {
	// Call returns the operation's encoded result.
	Call(ctx context.Context, req Request) ([]byte, error)
}

// Request is one call, with its types erased. A wrapper passes it on whole, since it may gain fields.
type Request struct {
	// Machine, unless it is empty, must be the one that serves the space.
	Machine string
	// Operation is the name of the command or query.
	Operation string
	// Key is the one whose fields the handler sees. It is any bytes.
	Key string
	// Argument is encoded. It may be kept, but must not be changed.
	Argument []byte
	// Query tells a query from a command.
	Query bool
	// Read applies only to a query.
	Read Consistency
	// IdempotencyKey is empty unless a command was given one.
	IdempotencyKey string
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
	// Lease promises what Linearizable does with no round trip between nodes, so long as their clocks
	// run at nearly the same rate. The cluster must have opted in.
	Lease
)

// String returns the name that shardctl and HTTP know the mode by.
func (c Consistency) String() string {
	switch c {
	case Linearizable:
		return "linearizable"
	case Log:
		return "log"
	case Stale:
		return "stale"
	case Lease:
		return "lease"
	default:
		return fmt.Sprintf("Consistency(%d)", uint8(c))
	}
}

// Option adjusts one call. Of two of the same kind, the later counts.
type Option calling.Option

// Read sets a query's consistency. It has no effect on a command, which always goes through the log.
func Read(c Consistency) Option { return Option(calling.ReadOption(uint8(c))) }

// After resumes a scan after key, in the space's own order, hashed or not. To read in pages, give it
// the last key of the page before, with the same [Keys]. That key need not exist any more.
//
// After("") starts from the beginning, unless the scan has a row for the empty key, which is a key
// like any other. Only a scan takes this option.
func After(key string) Option { return Option(calling.AfterOption(key)) }

// IdempotencyKey makes a command safe to repeat, from any caller, for 24 hours: a later call on the
// same key with the same idempotency key does not run, and gets the first one's result. If its
// operation or argument differs, it is refused.
//
// An idempotency key is 1 to 256 bytes of UTF-8. A query takes none.
func IdempotencyKey(key string) Option { return Option(calling.IdempotencyOption(key)) }
