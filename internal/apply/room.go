package apply

import (
	"errors"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// While disks are nearly full, a leader keeps a handler's effects only if they delete or shrink something, since that
// is how a user gets out. Even a rewrite at the same size takes room, until a compaction drops the old value.

// Shortage says that a shard's disks are nearly full. The zero value says that they are not.
type Shortage struct {
	// Why is what the commands that would take room are told.
	Why string
	// Timers is set if timers that would take room are put off too. Until then they fire, as was promised when they
	// were set.
	Timers bool
}

const (
	// maxDeleterGrowth is by how much a handler that deletes a field may grow its key. A queue's pop moves a row and
	// rewrites a time and a count, whose text may get longer, and no job can be deleted without it.
	maxDeleterGrowth = 32
	// maxIdleResultBytes lets a command that finds nothing to delete say so.
	maxIdleResultBytes = 256
	// timerBytes is the size of a stored timer, beyond its key and name.
	timerBytes = 8
)

// growth is what a handler's writes would do to the size of its key.
type growth struct {
	bytes int
	// sets is true if it writes a value, and deletes if it deletes a field that exists.
	sets, deletes bool
}

func (g growth) takesRoom() bool {
	switch {
	case g.deletes:
		return g.bytes > maxDeleterGrowth
	case g.sets:
		return g.bytes >= 0
	default:
		return g.bytes > 0
	}
}

// lacksRoom reports whether the writes of the handler that has just succeeded must be dropped, because disks are
// nearly full. The caller checks t.fault.
func (t *tx) lacksRoom() bool {
	e := t.evaluation
	if e == nil || e.shortage.Why == "" || e.firing != nil && !e.shortage.Timers {
		return false
	}
	g := t.fieldGrowth()
	g.bytes += t.timerGrowth()
	for _, m := range t.mail.sent {
		g.bytes += len(m.encoded)
	}
	if t.writes.Cleared {
		// It is enough to read the old fields until they outweigh the new ones.
		t.walkUnder(nil, cache.Window{}, func(name string, value []byte) bool {
			g.bytes, g.deletes = g.bytes-len(name)-len(value), true
			return g.takesRoom()
		})
	}
	return g.takesRoom()
}

// runOnceIfRoom runs a command whose result is to be stored under an idempotency key. While disks are nearly full, one
// that changes nothing and has a large result is refused, since that record would be all its effect.
func (t *tx) runOnceIfRoom(op *definition.Operation, argument []byte) wire.Result {
	e := t.evaluation
	if e == nil || e.shortage.Why == "" {
		return t.run(op, argument)
	}
	before := e.delta.EffectBytes()
	result := t.run(op, argument)
	if e.delta.EffectBytes() == before && len(result.Value) > maxIdleResultBytes && result.Status != wire.Invalid {
		return wire.NoRoom(e.shortage.Why)
	}
	return result
}

// fieldGrowth leaves out the fields that go because the key is cleared.
func (t *tx) fieldGrowth() (g growth) {
	for f := range t.writes.Fields.All() {
		if f.Value != nil {
			g.bytes, g.sets = g.bytes+len(f.Name)+len(f.Value), true
		}
		if t.writes.Cleared {
			continue
		}
		if old, found := t.fieldBeneath(f.Name); found {
			g.bytes -= len(f.Name) + len(old)
			g.deletes = g.deletes || f.Value == nil
		}
	}
	return g
}

// timerGrowth counts the timer that is firing as one that the handler has cancelled.
func (t *tx) timerGrowth() (bytes int) {
	size := func(name string) int { return len(t.key) + len(name) + timerBytes }
	if firing := t.evaluation.firing; firing != nil {
		bytes -= size(firing.name)
	}
	for _, changed := range t.timers {
		if changed.due != 0 {
			bytes += size(changed.name)
		}
		for _, old := range t.keyTimers() {
			if old.name == changed.name {
				bytes -= size(old.name)
			}
		}
	}
	return bytes
}

// fieldBeneath returns a field as it was before the running handler.
func (t *tx) fieldBeneath(name string) ([]byte, bool) {
	for _, c := range t.changes()[1:] {
		if f, found := c.Fields.Get(name); found || c.Cleared {
			return f.Value, f.Value != nil
		}
	}
	value, found, err := t.db.Field(t.stored(), name)
	t.fault = errors.Join(t.fault, err)
	return value, found
}
