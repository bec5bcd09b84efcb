package backup

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// This is what a backup does with the messages and transactions that were under way at its moment.

// Decisions says which transactions had committed. Any other counts as aborted, since it had not been acknowledged.
type Decisions map[base.TransactionID]bool

// NewDecisions takes the IDs that a cut lists.
func NewDecisions(committed [][]byte) Decisions {
	d := Decisions{}
	for _, given := range committed {
		var id base.TransactionID
		copy(id[:], given)
		d[id] = true
	}
	return d
}

// Decide writes its transaction's decision into every lock of a batch, and drops the transactions' records. A restored
// lock then needs no home, so any one space can be restored alone. d is nil if the backup is not of one moment.
func (d Decisions) Decide(batch *sharddpb.Batch) error {
	if !wire.BetweenKeys(batch) {
		return nil
	}
	if d == nil {
		return errors.New("the cluster's version has risen since the backup began: run it again")
	}
	batch.Locks = slices.DeleteFunc(batch.Locks, func(r *sharddpb.Batch_Annex) bool {
		_, isRecord := wire.TransactionOf(string(r.GetName()))
		return isRecord
	})
	for _, r := range batch.GetLocks() {
		if string(r.GetName()) != wire.LockName {
			continue
		}
		lock, intent, err := wire.DecodeLock(r.GetValue())
		if err != nil {
			return fmt.Errorf("the lock on key %.64q: %w", r.GetKey(), err)
		}
		if lock.Decision == wire.Pending {
			lock.Decision, lock.Home = wire.Aborted, base.Address{}
			if d[lock.ID] {
				lock.Decision = wire.Committed
			}
		}
		r.Value = lock.Encode(intent)
	}
	return nil
}

// Rebase fits a batch's records to the cluster that it is restored in.
type Rebase struct {
	// Spaces has each restored space under the ID that it had in the backup. A message for any other gets no space, so a
	// copy never writes to the original.
	Spaces map[base.SpaceID]base.Space
	// Back is how far the shard's time is set back. Timers and idempotency keys keep what they had left to run.
	Back time.Duration
}

// Apply changes a batch, which may be nil. It fails if a record is not one that a backup can hold.
func (r Rebase) Apply(batch *sharddpb.Batch) error {
	for kind, record := range wire.KeyRecordsOf(batch) {
		record.Time = int64(r.time(base.Time(record.GetTime())))
		if err := r.record(kind, record); err != nil {
			return fmt.Errorf("a %s of key %.64q: %w", kind.Noun, record.GetKey(), err)
		}
	}
	if batch != nil {
		nameless := func(record *sharddpb.Batch_Annex) bool { return record.Name == nil }
		batch.Marks, batch.Outbox = slices.DeleteFunc(batch.Marks, nameless), slices.DeleteFunc(batch.Outbox, nameless)
	}
	return nil
}

func (r Rebase) time(t base.Time) base.Time {
	if t == 0 {
		return 0
	}
	return max(1, t.Add(-r.Back))
}

// record takes the name off a mark that is of no more use.
func (r Rebase) record(kind *wire.KeyRecordKind, record *sharddpb.Batch_Annex) (err error) {
	name := string(record.GetName())
	peer, isMark := wire.PairOf(name)
	_, waits := wire.WaitingNumber(name)
	_, failed := wire.FailedNumber(name)
	switch {
	case kind == wire.Timer || kind == wire.IdempotencyRecord:
	case isMark && (kind == wire.MessageMark || kind == wire.OutboxRecord):
		record.Name = nil
		if space, restored := r.Spaces[peer.Space]; restored {
			record.Name = []byte(wire.PairName(base.Address{Space: space.ID, Key: peer.Key}))
		}
		err = new(pb.Mark).UnmarshalVT(record.GetValue())
	case kind == wire.DelayedMessage || kind == wire.OutboxRecord && (waits || failed):
		record.Value, err = r.message(record.GetValue())
	case kind == wire.LockRecord && wire.IsIntent(name):
		record.Value, err = r.intent(record.GetValue())
	case kind == wire.LockRecord && name == wire.LockName:
		record.Value, err = r.lock(record.GetValue())
	default:
		err = wire.ErrMalformed
	}
	return err
}

func (r Rebase) message(encoded []byte) ([]byte, error) {
	var m pb.Message
	if err := m.UnmarshalVT(encoded); err != nil {
		return nil, err
	}
	to, restored := r.Spaces[base.SpaceID(m.GetTo().GetSpace())]
	m.To = &pb.Address{Space: uint64(to.ID), Key: m.GetTo().GetKey()}
	if restored {
		m.ToSpace = to.Name
	}
	return wire.Encode(&m), nil
}

func (r Rebase) lock(encoded []byte) ([]byte, error) {
	lock, intent, err := wire.DecodeLock(encoded)
	if err != nil || lock.Decision == wire.Pending {
		return nil, wire.ErrMalformed
	}
	intent, err = r.intent(intent)
	return lock.Encode(intent), err
}

func (r Rebase) intent(packed []byte) (_ []byte, err error) {
	var out wire.DeltaWriter
	var e wire.Effect
	effects := wire.ReadEffects(packed)
	for err == nil && effects.Next(&e) {
		switch {
		case e.Kind == wire.SetField || e.Kind == wire.DeleteField:
			out.Field(string(e.Name), e.Value)
		case e.Kind == wire.WriteKey:
			out.Key(nil, wire.Write{Cleared: e.Cleared, Emptied: e.Emptied, Revision: e.Revision, Operation: string(e.Operation)})
		case e.Kind != wire.PutKeyRecord:
			err = wire.ErrMalformed
		case e.Record == wire.OutboxRecord:
			e.Value, err = r.message(e.Value)
			fallthrough
		default:
			out.KeyRecord(e.Record, "", string(e.Name), r.time(e.Time), e.Value)
		}
	}
	return out.Bytes(), errors.Join(err, effects.Err())
}
