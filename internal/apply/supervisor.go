package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
)

// Supervisor watches over users' code for the worker that holds a shard's apply lock. It must not keep the keys
// that it is given.
type Supervisor interface {
	// Barred says why a handler must not be run on a key, or returns "" if it may be. It is not asked about
	// commands that every replica runs.
	Barred(space base.SpaceID, operation string, key []byte) string
	// Begin comes just before a handler runs, and End just after it has returned or panicked.
	Begin(space base.SpaceID, operation string, key []byte)
	End()
	// Panicked comes before End.
	Panicked(space base.SpaceID, operation string, key []byte, cause string, stack []byte)
}

// Supervise sets who watches over the shard's handlers from now on. It may be nil.
func (s *Shard) Supervise(supervisor Supervisor) { s.supervisor = supervisor }

// barred says why op must not be run on the key that t has begun, or returns "" if it may be.
func (t *tx) barred(op string, query bool) string {
	if t.shard.supervisor == nil || !query && t.evaluation == nil {
		return ""
	}
	return t.shard.supervisor.Barred(t.shard.meta.Space.ID, op, t.key)
}

// Applied returns the index of the last entry that has been applied whole.
func (s *Shard) Applied() base.Index { return s.meta.Applied.Index }

// Machine returns the shard's machine, or nil if this build lacks it.
func (s *Shard) Machine() *definition.Machine { return s.machine }

// IsTimer reports whether a name that a Supervisor is given is a timer's. A timer that shares its name with a command
// or a query passes for that.
func (s *Shard) IsTimer(operation string) bool { return s.machine.Operation([]byte(operation)) == nil }
