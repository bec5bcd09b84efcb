package apply

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// A memo is what a key remembers of a command that had an idempotency key. Its value is:
//
//	fingerprint[16] status[1] result
const fingerprintBytes = 16

// fingerprint stands for what a command asked. No operation's name holds a zero byte.
func fingerprint(call *wire.Call) []byte {
	hash := sha256.New()
	for _, part := range [...][]byte{call.Operation, {0}, call.Argument} {
		hash.Write(part)
	}
	return hash.Sum(nil)[:fingerprintBytes]
}

// runOnce is run for a command with an idempotency key.
func (t *tx) runOnce(op *hook.Operation, call *wire.Call) wire.Result {
	id, asked := annexID{statedb.Memo, string(t.key), string(call.IdempotencyKey)}, fingerprint(call)
	if memo := t.memo(id); memo.time > t.shard.meta.Time {
		first, same := bytes.CutPrefix(memo.value, asked)
		if !same || len(first) == 0 {
			return wire.Result{Status: wire.Invalid, Value: fmt.Appendf(nil,
				"idempotency key %q was already used on this key with another operation or argument: use a new one", id.name)}
		}
		return wire.Result{Status: wire.Status(first[0]), Value: first[1:]}
	}
	result := t.run(op, call.Argument)
	if result.Status != wire.Waiting {
		value := slices.Concat(asked, []byte{byte(result.Status)}, result.Value)
		t.shard.dirty.annex(id, annex{t.shard.meta.Time.Add(base.MemoLife), value})
	}
	return result
}

// memo returns the zero annex if there is none. The caller checks t.fault.
func (t *tx) memo(id annexID) annex {
	for _, l := range [...]*layer{&t.shard.dirty, &t.shard.saving} {
		if memo, found := l.annexes[id]; found {
			return memo
		}
	}
	stored, _, err := t.db.Memo(t.stored(), id.name)
	t.fault = errors.Join(t.fault, err)
	return annex{stored.Time, stored.Value}
}
