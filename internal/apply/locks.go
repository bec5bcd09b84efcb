package apply

import (
	"time"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// A transaction locks each key that it touches, and keeps what its handlers did there as intents. Nothing else changes
// a locked key. The lock is released only by the transaction's decision, which applies the intents if it is to commit.
//
// A read waits for a key with intents, since they may already be committed and acknowledged. A call that meets a lock is
// answered as if it had returned Wait, because in the shard's queue it could block the very command that frees the key.
// A released key is kept briefly for the plain calls that waited, and then for the oldest transaction, since a newcomer
// would always beat them.

// lockWait is how long a call waits for a lock before it looks again, should its wake-up have been lost.
const lockWait = 5 * time.Second

// lock returns the lock on the key that t has begun, or nil.
func (t *tx) lock() *agenda.Lock {
	if t.evaluation != nil && len(t.shard.pending.locks) > 0 {
		if l, changed := t.shard.pending.locks[string(t.key)]; changed {
			return l
		}
	}
	return t.shard.unsettled.agenda.Lock(t.key)
}

// lockedOut reports whether a plain call on the key that t has begun must wait for a transaction. A query need not
// while that has only read the key.
func (t *tx) lockedOut(query bool) bool {
	t.shard.unsettled.lines.plainCame(t.key)
	l := t.lock()
	return l != nil && (l.Writes || !query)
}

func (t *tx) lockRecord(name string) cache.KeyRecordID {
	return cache.KeyRecordID{Kind: wire.LockRecord, Key: string(t.key), Name: name}
}

// takeLock locks the key that t has begun, which must be free.
func (t *tx) takeLock(l wire.Lock, intent []byte) {
	id := t.lockRecord(wire.LockName)
	t.addKeyRecord(id, cache.KeyRecord{Time: t.meta().Time, Value: l.Encode(intent)})
	t.shard.pending.setLock(id.Key, &agenda.Lock{Lock: l, Writes: len(intent) > 0})
}

// addIntent adds to the lock l on the key that t has begun.
func (t *tx) addIntent(l agenda.Lock, intent []byte) {
	l.Later++
	l.Writes = true
	id := t.lockRecord(wire.IntentName(l.Later))
	t.addKeyRecord(id, cache.KeyRecord{Time: t.meta().Time, Value: intent})
	t.shard.pending.setLock(id.Key, &l)
}

// intentsOf returns, in order, the intents under the lock l on the key that t has begun. The caller checks t.fault.
func (t *tx) intentsOf(l *agenda.Lock) [][]byte {
	if l == nil || !l.Writes {
		return nil
	}
	_, first, _ := wire.DecodeLock(t.keyRecord(t.lockRecord(wire.LockName)).Value) // The agenda has decoded it.
	intents := append(make([][]byte, 0, 1+l.Later), first)
	for i := range l.Later {
		intents = append(intents, t.keyRecord(t.lockRecord(wire.IntentName(1+i))).Value)
	}
	return intents
}

// suspend takes a timer that is due on a locked key out of the way, until the lock is released.
func (t *tx) suspend(due timer, l *agenda.Lock) {
	t.putTimer(timer{key: due.key, name: due.name})
	var intent wire.DeltaWriter
	intent.KeyRecord(wire.Timer, "", due.name, due.due, []byte(wire.SuspendedTimer))
	t.addIntent(*l, intent.Bytes())
}

// release ends a transaction's lock on the key that t has begun, if it has one and has been decided.
func (t *tx) release(id base.TransactionID, decision pb.Decision) {
	l := t.lock()
	if l == nil || l.ID != id || decision == wire.Pending {
		return
	}
	intents := t.intentsOf(l)
	t.putKeyRecord(t.lockRecord(wire.LockName), cache.KeyRecord{})
	for i := range l.Later {
		t.putKeyRecord(t.lockRecord(wire.IntentName(1+i)), cache.KeyRecord{})
	}
	t.shard.pending.setLock(string(t.key), nil)
	// These timers were set before the transaction began, so what it did to them must come after.
	for _, intent := range intents {
		t.resumeTimers(intent)
	}
	if decision == wire.Committed {
		for _, intent := range intents {
			t.carryOut(intent)
		}
	}
}
