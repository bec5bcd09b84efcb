package apply

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// A transaction's home is the first key that it touched, and holds its record. These rules make it atomic:
//
//   - The record exists before any other key is locked, so a transaction that has no record has aborted.
//   - Only a pending record is decided, and a decision never changes.
//   - A committed record is deleted only once every lock that it lists has been resolved.
//
// Time decides only when a pending record is aborted, which is always safe.

// transactionRecord is a record at the key that a tx has begun.
type transactionRecord struct {
	*pb.TransactionRecord
	id      base.TransactionID
	expires base.Time
}

// transaction returns a record, whose TransactionRecord is nil if there is none. The caller checks t.fault.
func (t *tx) transaction(id base.TransactionID) transactionRecord {
	stored := t.keyRecord(t.lockRecord(wire.TransactionName(id)))
	r := transactionRecord{id: id, expires: stored.Time}
	if stored.Time != 0 {
		r.TransactionRecord = new(pb.TransactionRecord)
		if err := r.UnmarshalVT(stored.Value); err != nil {
			t.fault = errors.Join(t.fault, fmt.Errorf("a transaction's record does not decode: %w", err))
		}
	}
	return r
}

func (r transactionRecord) pending() bool {
	return r.TransactionRecord != nil && r.GetDecision() == wire.Pending
}

// recorded reports whether a transaction has, or has just had, a record here. It reads nothing from disk.
func (t *tx) recorded(id base.TransactionID) bool {
	_, changed := t.shard.pending.keys.KeyRecords()[t.lockRecord(wire.TransactionName(id))]
	return changed || t.shard.unsettled.agenda.Recorded(string(t.key), id)
}

func (t *tx) beginRecord(id base.TransactionID) {
	now := t.meta().Time
	record := cache.KeyRecord{Time: now.Add(base.TransactionLease), Value: wire.Encode(&pb.TransactionRecord{Began: int64(now)})}
	t.addKeyRecord(t.lockRecord(wire.TransactionName(id)), record)
}

func (t *tx) putRecord(r transactionRecord) {
	t.putKeyRecord(t.lockRecord(wire.TransactionName(r.id)), cache.KeyRecord{Time: r.expires, Value: wire.Encode(r)})
}

func (t *tx) deleteRecord(id base.TransactionID) {
	t.putKeyRecord(t.lockRecord(wire.TransactionName(id)), cache.KeyRecord{})
}

// decide ends a pending transaction, and releases its home. keys are its other locks, as far as they are known.
func (t *tx) decide(r transactionRecord, decision pb.Decision, keys []*pb.Address) {
	t.release(r.id, decision)
	r.Decision, r.Keys = decision, slices.DeleteFunc(keys, t.cannotResolve)
	if len(r.GetKeys()) == 0 {
		t.deleteRecord(r.id)
	} else {
		t.putRecord(r)
	}
}

// cannotResolve reports whether a key is none that this node could tell of a decision. If it is locked after all, it asks,
// and finds no record. That is right only for an abort.
func (t *tx) cannotResolve(a *pb.Address) bool {
	return len(a.GetKey()) > base.MaxKeyBytes || !t.knowsSpace(base.SpaceID(a.GetSpace()))
}

// end commits or aborts a transaction, as its client asks.
func (t *tx) end(id base.TransactionID, asked pb.Decision, keys []*pb.Address) pb.TransactionReply_Kind {
	r, m := t.transaction(id), t.meta()
	switch {
	case !r.pending() && r.GetDecision() == asked:
		return pb.TransactionReply_KIND_DONE
	case !r.pending():
		return pb.TransactionReply_KIND_EXPIRED
	case asked == wire.Committed && (r.expires <= m.Time || m.Sealed || slices.ContainsFunc(keys, t.cannotResolve)):
		t.decide(r, wire.Aborted, keys)
		return pb.TransactionReply_KIND_EXPIRED
	default:
		t.decide(r, asked, keys)
		return pb.TransactionReply_KIND_DONE
	}
}

// renew extends a pending transaction's lease.
func (t *tx) renew(id base.TransactionID) pb.TransactionReply_Kind {
	r, now := t.transaction(id), t.meta().Time
	switch {
	case !r.pending() || r.expires <= now:
		return pb.TransactionReply_KIND_EXPIRED
	case now.Sub(base.Time(r.GetBegan())) >= base.MaxTransactionTime:
		return pb.TransactionReply_KIND_TOO_LONG
	default:
		r.expires = now.Add(base.TransactionLease)
		t.putRecord(r)
		return pb.TransactionReply_KIND_DONE
	}
}

// ask returns a transaction's decision, or for how long it may yet be pending. It aborts one whose lease has run out.
func (t *tx) ask(id base.TransactionID) *pb.ErrandResult {
	r, now := t.transaction(id), t.meta().Time
	switch {
	case r.TransactionRecord == nil:
		return &pb.ErrandResult{Decision: wire.Aborted}
	case !r.pending():
		return &pb.ErrandResult{Decision: r.GetDecision()}
	case r.expires <= now:
		t.decide(r, wire.Aborted, nil)
		return &pb.ErrandResult{Decision: wire.Aborted}
	default:
		return &pb.ErrandResult{Idle: true, WaitUs: uint64(r.expires - now)}
	}
}

// forget deletes a decided record, whose locks have all been resolved.
func (t *tx) forget(id base.TransactionID) {
	if r := t.transaction(id); r.TransactionRecord != nil && !r.pending() {
		t.deleteRecord(id)
	}
}
