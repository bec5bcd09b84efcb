package wire

import (
	"iter"

	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// KeyRecordKind describes one kind of key record: something that belongs to a key without being one of its
// fields. Every key record has a name, a value, and a time above zero. The time is on its shard's clock, so a
// restore that sets that clock back moves the record's time too.
type KeyRecordKind struct {
	// Noun is what messages to an operator call a record of this kind.
	Noun string
	// Lapses is set if a record counts as absent once its shard's time has reached the record's. Snapshots,
	// backups and digests then leave it out, and each replica deletes it when it likes.
	Lapses bool

	// Prefix starts the kind's keys in the state DB.
	Prefix byte
	// InSnapshot marks the kind's records in a snapshot, and InDigest marks its rows in a digest.
	InSnapshot byte
	InDigest   pb.DigestRow_Kind
	// InBackup returns the list that holds the kind's records in a batch of a backup.
	InBackup func(*sharddpb.Batch) *[]*sharddpb.Batch_Annex
}

var (
	// Timer is due at its time.
	Timer = &KeyRecordKind{
		Noun: "timer", Prefix: 'e', InSnapshot: 3, InDigest: pb.DigestRow_KIND_TIMER,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Timers },
	}
	// IdempotencyRecord holds the result of a command that had an idempotency key.
	IdempotencyRecord = &KeyRecordKind{
		Noun: "idempotency key", Lapses: true, Prefix: 'm', InSnapshot: 4, InDigest: pb.DigestRow_KIND_MEMO,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Memos },
	}
)

// KeyRecordKinds is the table that the state DB, checkpoints, snapshots, backups, restores and digests all work
// from, so they need no change for a new kind. It is never modified.
//
// The rows are in order of Prefix, which is the order in which a shard's records are stored and sent. Each prefix
// lies between those of keys, 'd', and of reply records, 'r'. Older builds refuse a kind that they do not know, so
// nothing may write a new one until the cluster version has risen.
var KeyRecordKinds = [...]*KeyRecordKind{Timer, IdempotencyRecord}

// KeyRecordsOf yields all the key records in a batch, which may be nil.
func KeyRecordsOf(batch *sharddpb.Batch) iter.Seq2[*KeyRecordKind, *sharddpb.Batch_Annex] {
	return func(yield func(*KeyRecordKind, *sharddpb.Batch_Annex) bool) {
		if batch == nil {
			return
		}
		for _, kind := range KeyRecordKinds {
			for _, record := range *kind.InBackup(batch) {
				if !yield(kind, record) {
					return
				}
			}
		}
	}
}
