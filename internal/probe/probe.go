// Package probe has the terms in which a shard and its table of watches talk about waiting calls.
//
// A probe is a run of a waiting call's handler on the leader, whose writes and result are thrown away. It
// tells whether the call is worth waking, at no cost to the log, the network or the client.
package probe

import "time"

// Call is what a handler is run with. Waiting calls that are equal wait for the same thing.
type Call struct {
	Key, Operation, Argument string
	Command                  bool
}

// Obstructed stands for all the calls that wait for a key's lock or its outbox, and not for its fields. They are
// never probed.
func Obstructed(key string) Call { return Call{Key: key, Argument: "obstructed"} }

// Verdict is what a call would do if it ran now.
type Verdict uint8

const (
	// Passes means that the call would return and change no field, so every call like it would too.
	Passes Verdict = iota
	// Takes means that the call would write, and so might leave nothing for the next.
	Takes
	// Waits means that the call would wait again.
	Waits
)

// Span is the names of fields from First to Last, both included.
type Span struct{ First, Last string }

// Contains reports whether the field is in the span.
func (s Span) Contains(field string) bool { return s.First <= field && field <= s.Last }

// Probe is a call that is to be probed, and then what was found.
type Probe struct {
	Call
	Verdict Verdict
	// Wait and Read are for a call that Waits. It would do the same until that much time has passed, or a
	// field in Read is written. If Read is empty, any write to the key counts.
	Wait time.Duration
	Read []Span
}

// Change is what some entries did to a key that is watched.
type Change struct {
	Key string
	// Writes is about how many commands and timers wrote to its fields. It is zero only if none did.
	Writes int
	// Fields names the fields that were set or deleted, unless Whole says that any may have been.
	Fields []string
	Whole  bool
	// IdempotencyKeys are those under which a command on the key has got its result.
	IdempotencyKeys []string
	// Freed is set if the key was unlocked, or its outbox got shorter.
	Freed bool
}
