package wire

import (
	"iter"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// KeyRecordKind describes one kind of key record: something that belongs to a key without being one of its
// fields. Every key record has a name, a value, and a time above zero. The time is on its shard's clock, so a
// restore that sets that clock back moves the record's time too.
type KeyRecordKind struct {
	// Noun is what messages to an operator call a record of this kind.
	Noun string
	// Lapses says when a record counts as absent. Snapshots, backups and digests then leave it out, and each replica
	// deletes it when it likes.
	Lapses Lapse

	// Prefix starts the kind's keys in the state DB.
	Prefix byte
	// InSnapshot marks the kind's records in a snapshot, and InDigest marks its rows in a digest.
	InSnapshot byte
	InDigest   pb.DigestRow_Kind
	// InBackup returns the list that holds the kind's records in a batch of a backup.
	InBackup func(*sharddpb.Batch) *[]*sharddpb.Batch_Annex
}

// Lapse names the time of a shard at whose passing a key record ends by itself.
type Lapse uint8

// A record lapses never, once its shard's time has reached the record's, or once the shard's horizon has.
const (
	Never Lapse = iota
	ByTime
	ByHorizon
)

// Lapsed reports whether a record with that time counts as absent in a shard that is in that state.
func (k *KeyRecordKind) Lapsed(record base.Time, shard *pb.ShardState) bool {
	return k.Lapses == ByTime && int64(record) <= shard.GetTime() || k.Lapses == ByHorizon && int64(record) <= shard.GetHorizon()
}

var (
	// Timer is due at its time.
	Timer = &KeyRecordKind{
		Noun: "timer", Prefix: 'e', InSnapshot: 3, InDigest: pb.DigestRow_KIND_TIMER,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Timers },
	}
	// IdempotencyRecord holds the result of a command that had an idempotency key.
	IdempotencyRecord = &KeyRecordKind{
		Noun: "idempotency key", Lapses: ByTime, Prefix: 'm', InSnapshot: 4, InDigest: pb.DigestRow_KIND_MEMO,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Memos },
	}
	// DelayedMessage holds a message until a built-in timer of the same name moves it to the outbox.
	DelayedMessage = &KeyRecordKind{
		Noun: "delayed message", Prefix: 'h', InSnapshot: 6, InDigest: pb.DigestRow_KIND_DELAYED,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Delayed },
	}
	// MessageMark says how far a key has run the messages of one sender, after whom it is named.
	MessageMark = &KeyRecordKind{
		Noun: "mark", Lapses: ByHorizon, Prefix: 'k', InSnapshot: 7, InDigest: pb.DigestRow_KIND_MARK,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Marks },
	}
	// LockRecord is a key's lock, one of its intents, or the record of a transaction whose home it is. See lock.go.
	LockRecord = &KeyRecordKind{
		Noun: "lock", Prefix: 'l', InSnapshot: 8, InDigest: pb.DigestRow_KIND_LOCK,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Locks },
	}
	// OutboxRecord is a message that waits or has failed, or the sender's own mark for one receiver. See outbox.go.
	OutboxRecord = &KeyRecordKind{
		Noun: "message", Prefix: 'o', InSnapshot: 9, InDigest: pb.DigestRow_KIND_OUTBOX,
		InBackup: func(b *sharddpb.Batch) *[]*sharddpb.Batch_Annex { return &b.Outbox },
	}
)

// KeyRecordKinds is the table that the state DB, checkpoints, snapshots, backups, restores and digests all work
// from, so they need no change for a new kind. It is never modified.
//
// The rows are in order of Prefix, which is the order in which a shard's records are stored and sent. Each prefix
// lies between those of keys, 'd', and of reply records, 'r'. Older builds refuse a kind that they do not know, so
// nothing may write a new one until the cluster version has risen. A new row names a DigestRow.Kind in peer.proto
// and a list in backup.proto, and package apply writes its records with tx.putKeyRecord.
var KeyRecordKinds = [...]*KeyRecordKind{Timer, DelayedMessage, MessageMark, LockRecord, IdempotencyRecord, OutboxRecord}

// BetweenKeys reports whether a batch has any record of messages or transactions.
func BetweenKeys(batch *sharddpb.Batch) bool {
	builtIn := func(timer *sharddpb.Batch_Annex) bool { return string(timer.GetName()) >= BuiltInTimers }
	return len(batch.GetDelayed())+len(batch.GetMarks())+len(batch.GetLocks())+len(batch.GetOutbox()) > 0 || slices.ContainsFunc(batch.GetTimers(), builtIn)
}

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
