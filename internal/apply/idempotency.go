package apply

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// An idempotency record is what a key remembers of a command that had an idempotency key. It is a key record that
// is named by the idempotency key, and its value is:
//
//	fingerprint[16] status[1] result

// runOnce runs a command that has an idempotency key. If that key has a record that has not lapsed, the command
// does not run: it gets the first result if it is the same request, and a refusal otherwise.
func (t *tx) runOnce(op *definition.Operation, call *wire.Call) wire.Result {
	id := cache.KeyRecordID{Kind: wire.IdempotencyRecord, Key: string(t.key), Name: string(call.IdempotencyKey)}
	asked := fingerprint(call.Operation, call.Argument)
	// A JSON argument's canonical fingerprint is kept in a twin record. The record itself is then as the first
	// format has it, so a backup can be restored into any cluster. No idempotency key has the byte 0xff.
	twin := cache.KeyRecordID{Kind: wire.IdempotencyRecord, Key: id.Key, Name: id.Name + "\xff"}
	hasTwin := t.shard.meta.Format >= base.ClusterV2 && op.JSONArgument
	if kept := t.keyRecord(id); kept.Time > t.meta().Time && len(kept.Value) > fingerprintBytes {
		first := wire.Result{Status: wire.Status(kept.Value[fingerprintBytes]), Value: kept.Value[fingerprintBytes+1:]}
		if bytes.HasPrefix(kept.Value, asked) {
			return first
		}
		if stored := t.keyRecord(twin); hasTwin && stored.Time == kept.Time && bytes.HasPrefix(stored.Value, canonicalFingerprint(call)) {
			return first
		}
		return t.reused(id.Name, first)
	}
	if t.unstamped {
		return wire.Result{Status: wire.Invalid, Value: []byte(needsTime)} // The idempotency record's life would start in the past.
	}
	result := t.runOnceIfRoom(op, call.Argument)
	// A call that one leader cannot run may suit another's build, or the same one once a bar has been lifted.
	refused := result.Status == wire.Invalid && t.evaluation != nil || result.LackedRoom()
	if result.Status != wire.Waiting && !refused {
		value := slices.Concat(asked, []byte{byte(result.Status)}, result.Value)
		lapses := t.meta().Time.Add(base.IdempotencyLife)
		t.putKeyRecord(id, cache.KeyRecord{Time: lapses, Value: value})
		if hasTwin {
			t.putKeyRecord(twin, cache.KeyRecord{Time: lapses, Value: canonicalFingerprint(call)})
		}
	}
	return result
}

// remember runs wire.OpRecall or wire.OpRemember, by which one idempotency record stands for a whole transaction.
func (t *tx) remember(call *wire.Call) wire.Result {
	var asked pb.Remembered
	if asked.UnmarshalVT(call.Argument) != nil || len(asked.GetIdempotencyKey()) > base.MaxIdempotencyKeyBytes || !utf8.ValidString(asked.GetIdempotencyKey()) {
		return invalid("the argument of %s does not decode", call.Operation)
	}
	if t.unstamped {
		return invalid("%s", needsTime)
	}
	id := cache.KeyRecordID{Kind: wire.IdempotencyRecord, Key: string(t.key), Name: asked.GetIdempotencyKey()}
	request, now := fingerprint([]byte(wire.OpRemember), asked.GetFingerprint()), t.meta().Time
	if kept := t.keyRecord(id); kept.Time > now && len(kept.Value) > fingerprintBytes {
		if !bytes.HasPrefix(kept.Value, request) {
			return t.reused(id.Name, wire.Result{Status: wire.Status(kept.Value[fingerprintBytes])})
		}
		return wire.Result{Value: append([]byte{1}, kept.Value[fingerprintBytes+1:]...)}
	}
	if string(call.Operation) == wire.OpRemember {
		value := slices.Concat(request, []byte{byte(wire.OK)}, asked.GetReply())
		t.putKeyRecord(id, cache.KeyRecord{Time: now.Add(base.IdempotencyLife), Value: value})
	}
	return wire.Result{Value: []byte{0}}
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

// keyRecord returns a record of the key that t has begun, or the zero value. The caller checks t.fault.
func (t *tx) keyRecord(id cache.KeyRecordID) cache.KeyRecord {
	if t.intent != nil && id.Kind == wire.IdempotencyRecord {
		if kept, found := t.intent.remembered[id.Name]; found {
			return kept
		}
	}
	for _, l := range t.layers(new([3]*cache.Layer)) {
		if kept, found := l.KeyRecords()[id]; found {
			return kept
		}
	}
	stored, err := t.db.KeyRecord(id.Kind, t.stored(), id.Name)
	t.fault = errors.Join(t.fault, err)
	return cache.KeyRecord{Time: stored.Time, Value: stored.Value}
}
