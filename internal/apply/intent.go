package apply

import (
	"unique"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// intent is the state of a call that runs in a transaction. It sees what the transaction's earlier calls have done to
// its key, and its own effects are packed in place of being kept.
type intent struct {
	// earlier is the fields that those calls wrote, or nil. remembered is their idempotency records, by name.
	earlier    *cache.Change
	remembered map[string]cache.KeyRecord
	// earlierBytes is the size of their intents.
	earlierBytes int

	effects wire.DeltaWriter
}

// newIntent returns the state of a call that follows those intents.
func newIntent(earlier [][]byte, key []byte) *intent {
	in := new(intent)
	var effect wire.Effect
	var fields []cache.Field
	for _, packed := range earlier {
		in.earlierBytes += len(packed)
		for effects := wire.ReadEffects(packed); effects.Next(&effect); {
			in.earlierBytes += addedBytes(&effect, key)
			switch {
			case effect.Kind == wire.SetField || effect.Kind == wire.DeleteField:
				fields = append(fields, cache.Field{Name: string(effect.Name), Value: effect.Value})
			case effect.Kind == wire.WriteKey:
				in.fold(fields, &effect)
				fields = fields[:0]
			case effect.Record == wire.IdempotencyRecord:
				if in.remembered == nil {
					in.remembered = map[string]cache.KeyRecord{}
				}
				in.remembered[string(effect.Name)] = cache.KeyRecord{Time: effect.Time, Value: effect.Value}
			}
		}
	}
	return in
}

// carriedBytes is about the size of an intent in the delta that carries it out.
func carriedBytes(intent, key []byte) int {
	bytes := len(intent)
	var effect wire.Effect
	for effects := wire.ReadEffects(intent); effects.Next(&effect); {
		bytes += addedBytes(&effect, key)
	}
	return bytes
}

// addedBytes is about how much an intent's effect grows in that delta, where each key record names its key. A delayed
// message takes two.
func addedBytes(effect *wire.Effect, key []byte) int {
	if effect.Kind != wire.PutKeyRecord {
		return 0
	}
	return recordBytes(key, effect.Record == wire.OutboxRecord && effect.Time != 0)
}

// recordBytes is about what a key's message or timer takes in a delta, beyond its contents.
func recordBytes(key []byte, delayed bool) int {
	const nameAndTime = 32
	if delayed {
		return 2 * (len(key) + nameAndTime)
	}
	return len(key) + nameAndTime
}

// fold adds one call's writes to in.earlier.
func (in *intent) fold(fields []cache.Field, write *wire.Effect) {
	if in.earlier == nil || write.Cleared {
		in.earlier = &cache.Change{Cleared: write.Cleared}
	}
	for _, f := range fields {
		in.earlier.Fields.Put(f)
	}
	in.earlier.Revision = revisionAfter(write)
}

// revisionAfter returns the revision of a key after a write in an intent.
func revisionAfter(write *wire.Effect) base.Revision {
	if write.Emptied {
		return 0
	}
	return write.Revision
}

// written returns the fields that the transaction has written before the running call, or nil. in may be nil.
func (in *intent) written() *cache.Change {
	if in == nil {
		return nil
	}
	return in.earlier
}

// intend packs the effects of a handler that has succeeded. A write takes its revision now, since the handler may
// have told its caller what that is.
func (t *tx) intend(operation string) {
	effects := &t.intent.effects
	if t.wrote() {
		emptied := t.deleted && !t.hasFields()
		for f := range t.writes.Fields.All() {
			effects.Field(f.Name, f.Value)
		}
		effects.Key(nil, wire.Write{Cleared: t.writes.Cleared, Emptied: emptied, Revision: t.takeRevision(), Operation: operation})
	}
	for _, changed := range t.timers {
		effects.KeyRecord(wire.Timer, "", changed.name, changed.due, nil)
	}
	for _, m := range t.mail.sent {
		effects.KeyRecord(wire.OutboxRecord, "", "", m.due, m.encoded)
	}
}

// resumeTimers sets the timers that an intent has suspended.
func (t *tx) resumeTimers(intent []byte) {
	var effect wire.Effect
	if effects := wire.ReadEffects(intent); effects.Next(&effect) && isSuspendedTimer(&effect) {
		t.putTimer(t.timerIn(&effect))
	}
}

// isSuspendedTimer picks out such an effect, which has its intent to itself.
func isSuspendedTimer(effect *wire.Effect) bool {
	return effect.Kind == wire.PutKeyRecord && effect.Record == wire.Timer && len(effect.Value) > 0
}

func (t *tx) timerIn(effect *wire.Effect) timer {
	return timer{string(t.key), unique.Make(string(effect.Name)).Value(), effect.Time}
}

// carryOut gives a committed intent's effects to the key that t has begun. It runs no handler and refuses nothing.
func (t *tx) carryOut(intent []byte) {
	var effect wire.Effect
	for effects := wire.ReadEffects(intent); effects.Next(&effect); {
		switch {
		case effect.Kind == wire.SetField || effect.Kind == wire.DeleteField:
			t.writes.Fields.Put(cache.Field{Name: string(effect.Name), Value: effect.Value})
		case effect.Kind == wire.WriteKey:
			t.meta().Revision++
			t.writes.Cleared, t.writes.Revision = effect.Cleared, revisionAfter(&effect)
			t.putWrites(string(effect.Operation), effect.Revision)
			t.keepTimers()
			t.resetWrites()
		case isSuspendedTimer(&effect):
		case effect.Record == wire.Timer:
			t.putTimer(t.timerIn(&effect))
		case effect.Record == wire.OutboxRecord:
			t.post(outgoing{effect.Value, effect.Time})
		default:
			id := cache.KeyRecordID{Kind: effect.Record, Key: string(t.key), Name: string(effect.Name)}
			t.putKeyRecord(id, cache.KeyRecord{Time: effect.Time, Value: effect.Value})
		}
	}
}
