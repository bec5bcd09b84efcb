package apply

import (
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// A command's effects go to one of two places. Where every replica runs it, they go straight to the applied state.
// Where a leader evaluates it, they go to the delta and to the pending state. This file makes that choice, so that
// the rest of a tx need not know. In a transaction they are first kept as an intent: see intent.go.

// RunsOnce reports whether only the shard's leader runs its commands, and the log carries their effects.
func (m Meta) RunsOnce() bool {
	return m.Format >= base.ClusterV2 && !m.Space.FSM && m.Group != base.ControllerGroup
}

// RunsOnce implements definition.Store.
func (t *tx) RunsOnce() bool { return t.evaluation != nil || t.query && t.shard.meta.RunsOnce() }

// meta returns the shard's state as the running call sees it.
func (t *tx) meta() *Meta {
	if t.evaluation != nil {
		return &t.shard.pending.meta
	}
	return &t.shard.meta
}

// layers returns the layers that the running call sees, newest first, in buffer.
func (t *tx) layers(buffer *[3]*cache.Layer) []*cache.Layer {
	buffer[1], buffer[2] = &t.shard.dirty, &t.shard.saving
	if t.evaluation == nil {
		return buffer[1:]
	}
	buffer[0] = &t.shard.pending.keys
	return buffer[:]
}

// putWrites keeps the writes of a handler that has succeeded. taken is zero unless their revision was taken earlier.
func (t *tx) putWrites(operation string, taken base.Revision) {
	if t.evaluation == nil {
		t.shard.dirty.Absorb(t.key, &t.writes)
		t.shard.watches.noticeWrite(t.key, &t.writes)
		return
	}
	t.shard.pending.keys.Absorb(t.key, &t.writes)
	for f := range t.writes.Fields.All() {
		t.evaluation.delta.Field(f.Name, f.Value)
	}
	write := wire.Write{Cleared: t.writes.Cleared, Emptied: t.writes.Revision == 0, Revision: taken}
	if t.shard.meta.Changes.Keeps() {
		write.Operation = operation
	}
	t.evaluation.delta.Key(t.key, write)
}

// takeRevision returns the shard's next revision, for something other than a write that is kept now.
func (t *tx) takeRevision() base.Revision {
	t.evaluation.delta.TakeRevision()
	t.meta().Revision++
	return t.meta().Revision
}

// addKeyRecord is putKeyRecord for a record that is known not to exist, in a delta.
func (t *tx) addKeyRecord(id cache.KeyRecordID, record cache.KeyRecord) {
	t.shard.pending.keys.PutKeyRecord(id, record)
	t.evaluation.delta.NewKeyRecord(id.Kind, id.Key, id.Name, record.Time, record.Value)
}

// putKeyRecord writes a key record that is not a timer.
func (t *tx) putKeyRecord(id cache.KeyRecordID, record cache.KeyRecord) {
	if t.evaluation == nil {
		t.shard.dirty.PutKeyRecord(id, record)
		t.shard.watches.noticeRecord(id)
		return
	}
	if t.intent != nil {
		t.intent.effects.KeyRecord(id.Kind, "", id.Name, record.Time, record.Value)
		return
	}
	t.shard.pending.keys.PutKeyRecord(id, record)
	t.evaluation.delta.KeyRecord(id.Kind, id.Key, id.Name, record.Time, record.Value)
}

// putTimer sets a timer or, if its due time is zero, cancels it.
func (t *tx) putTimer(changed timer) {
	if t.evaluation == nil {
		t.shard.setTimer(changed)
	} else if p := t.shard.pending; p.timers.change(t.shard.timers, changed) {
		p.meta.NextTimer = t.firstTimer().due
		t.evaluation.delta.KeyRecord(wire.Timer, changed.key, changed.name, changed.due, nil)
	}
}

// firstTimer returns the timer that is due first, or the zero timer.
func (t *tx) firstTimer() timer {
	if t.evaluation == nil {
		return t.shard.timers.first()
	}
	return t.shard.pending.timers.first(t.shard.timers)
}

// keyTimers returns the timers of the key that t has begun, but for the built-in ones of its delayed messages.
func (t *tx) keyTimers() []timer {
	if t.evaluation == nil {
		return t.shard.timers.of(t.key)
	}
	return t.shard.pending.timers.of(t.shard.timers, t.key)
}
