package apply

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
)

// An idempotency record is what a key remembers of a command that had an idempotency key. It is a key record that
// is named by the idempotency key, and its value is:
//
//	fingerprint[16] status[1] result

// runOnce runs a command that has an idempotency key. If that key has a record that has not lapsed, the command
// does not run: it gets the first result if it is the same request, and a refusal otherwise.
func (t *tx) runOnce(op *definition.Operation, call *wire.Call) wire.Result {
	id := keyRecordID{wire.IdempotencyRecord, string(t.key), string(call.IdempotencyKey)}
	asked := fingerprint(call.Operation, call.Argument)
	// A JSON argument's canonical fingerprint is kept in a twin record. The record itself is then as the first
	// format has it, so a backup can be restored into any cluster. No idempotency key has the byte 0xff.
	twin := keyRecordID{wire.IdempotencyRecord, id.key, id.name + "\xff"}
	hasTwin := t.shard.meta.Format >= base.ClusterV2 && op.JSONArgument
	if kept := t.keyRecord(id); kept.time > t.shard.meta.Time && len(kept.value) > fingerprintBytes {
		first := wire.Result{Status: wire.Status(kept.value[fingerprintBytes]), Value: kept.value[fingerprintBytes+1:]}
		if bytes.HasPrefix(kept.value, asked) {
			return first
		}
		if stored := t.keyRecord(twin); hasTwin && stored.time == kept.time && bytes.HasPrefix(stored.value, canonicalFingerprint(call)) {
			return first
		}
		return t.reused(id.name, first)
	}
	if t.unstamped {
		return wire.Result{Status: wire.Invalid, Value: []byte(needsTime)} // The idempotency record's life would start in the past.
	}
	result := t.run(op, call.Argument)
	if result.Status != wire.Waiting {
		value := slices.Concat(asked, []byte{byte(result.Status)}, result.Value)
		lapses := t.shard.meta.Time.Add(base.IdempotencyLife)
		t.shard.dirty.putKeyRecord(id, keyRecord{lapses, value})
		if hasTwin {
			t.shard.dirty.putKeyRecord(twin, keyRecord{lapses, canonicalFingerprint(call)})
		}
	}
	return result
}

// reused refuses a call whose idempotency key belongs to another request. The caller may well have meant the same
// request, so it is safe to advise a new key only if the first call changed nothing.
func (t *tx) reused(key string, first wire.Result) wire.Result {
	advice := "that call took effect and this one did not run, so find out whether they are one request before you send it in any other way"
	// The text is stored in the reply record, where replicas must agree on it, so under the first format it cannot
	// change.
	if first.Status != wire.OK || t.shard.meta.Format < base.ClusterV2 {
		advice = "use a new one"
	}
	text := fmt.Appendf(nil, "idempotency key %q was already used on this key with another operation or argument: %s", key, advice)
	return wire.Result{Status: wire.Invalid, Value: text}
}

// keyRecord returns a record of the key that t has begun, or the zero keyRecord. The caller checks t.fault.
func (t *tx) keyRecord(id keyRecordID) keyRecord {
	for _, l := range [...]*layer{&t.shard.dirty, &t.shard.saving} {
		if kept, found := l.keyRecords[id]; found {
			return kept
		}
	}
	stored, err := t.db.KeyRecord(id.kind, t.stored(), id.name)
	t.fault = errors.Join(t.fault, err)
	return keyRecord{stored.Time, stored.Value}
}
