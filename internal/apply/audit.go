package apply

import (
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// Audit is what a handler wrote and returned in two runs, with the same argument, state and time.
type Audit struct {
	Operation *definition.Operation
	// Key and Argument are valid only while the auditor is being called.
	Key, Argument []byte
	First, Second Digest
}

// Audit is for tests of users' machines. From now on the shard runs every handler twice, throws the first run's effects
// away, and tells the auditor of both. It does so only where a leader alone runs commands, and so may have to run one again.
func (s *Shard) Audit(auditor func(Audit)) { s.auditor = auditor }

// callAudited is call, for a shard that may have an auditor.
func (t *tx) callAudited(op *definition.Operation, argument []byte) wire.Result {
	if t.shard.auditor == nil || !t.RunsOnce() {
		return t.call(op, argument)
	}
	first := t.digestEffects(0, t.call(op, argument))
	t.resetWrites()
	t.prepare(op)
	result := t.call(op, argument)
	t.shard.auditor(Audit{Operation: op, Key: t.key, Argument: argument, First: first, Second: t.digestEffects(0, result)})
	return result
}
