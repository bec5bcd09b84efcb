package apply

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// This is the sender's side of messages. A message leaves its outbox only once its receiver has raised its mark past
// it, or for an operator's list. The sender then keeps a mark of its own, until it has told the receiver that it is done.

func (t *tx) outboxRecord(name string) cache.KeyRecordID {
	return cache.KeyRecordID{Kind: wire.OutboxRecord, Key: string(t.key), Name: name}
}

// waitingMessage returns an encoded message in a key's outbox. The caller checks t.fault.
func (t *tx) waitingMessage(key string, number base.Revision) []byte {
	t.begin([]byte(key))
	return t.keyRecord(t.outboxRecord(wire.WaitingName(number))).Value
}

// readMessage returns nil if there is no such record. The caller checks t.fault.
func (t *tx) readMessage(id cache.KeyRecordID) *pb.Message {
	stored := t.keyRecord(id)
	if stored.Time == 0 {
		return nil
	}
	return t.decodeMessage(stored.Value)
}

func (t *tx) decodeMessage(encoded []byte) *pb.Message {
	message := new(pb.Message)
	if err := message.UnmarshalVT(encoded); err != nil {
		t.fault = errors.Join(t.fault, fmt.Errorf("a message does not decode: %w", err))
	}
	return message
}

// waits reports whether a message is still in the outbox of the key that t has begun. It reads nothing from disk.
func (t *tx) waits(id cache.KeyRecordID, number base.Revision) bool {
	if pending, changed := t.shard.pending.keys.KeyRecords()[id]; changed {
		return pending.Time != 0
	}
	_, found := t.shard.unsettled.agenda.Receiver(id.Key, number)
	return found
}

// delivered takes the report of a delivery from the key that t has begun.
func (t *tx) delivered(report *pb.Errand) {
	to, reached := wire.AddressOf(report.GetPeer()), report.GetResult().GetMark()
	var left []cache.KeyRecordID
	var last uint64
	for _, number := range report.GetNumbers() {
		id := t.outboxRecord(wire.WaitingName(base.Revision(number)))
		if (number <= reached.GetThrough() || report.GetSpaceGone()) && t.waits(id, base.Revision(number)) {
			left, last = append(left, id), number
		}
	}
	if !report.GetSpaceGone() && (last != 0 || reached.GetBirth() != 0) {
		t.raiseOwnMark(to, &pb.Mark{Through: last, Birth: reached.GetBirth()})
	}
	for _, id := range left {
		if report.GetSpaceGone() {
			t.keepFailed(t.readMessage(id), whySpaceGone(to))
		}
		t.putKeyRecord(id, cache.KeyRecord{})
	}
}

// whySpaceGone explains a message that has nowhere to go. It does not go back to its sender, who would take it not to have run.
func whySpaceGone(to base.Address) string {
	if to.Space == 0 {
		return "it comes from a backup, and its space was not restored with it; it may have run there"
	}
	return "its space was dropped; it may have run there first"
}

// hasOwnMark reports whether the key that t has begun has a mark for a receiver. It reads nothing from disk.
func (t *tx) hasOwnMark(id cache.KeyRecordID, to base.Address) bool {
	if pending, changed := t.shard.pending.keys.KeyRecords()[id]; changed {
		return pending.Time != 0
	}
	return t.shard.unsettled.agenda.Marked(id.Key, to)
}

func (t *tx) raiseOwnMark(to base.Address, mark *pb.Mark) {
	id, now := t.markOf(wire.OutboxRecord, to), t.meta().Time
	if !t.hasOwnMark(id, to) {
		t.addKeyRecord(id, cache.KeyRecord{Time: now, Value: wire.Encode(mark)})
		return
	}
	old := t.readMark(id)
	mark = &pb.Mark{Through: max(mark.GetThrough(), old.GetThrough()), Birth: max(mark.GetBirth(), old.GetBirth())}
	t.putKeyRecord(id, cache.KeyRecord{Time: now, Value: wire.Encode(mark)})
}

// retired deletes the sender's mark, if the receiver has been told all that it says.
func (t *tx) retired(to base.Address, told *pb.Mark) {
	id := t.markOf(wire.OutboxRecord, to)
	if !t.hasOwnMark(id, to) {
		return
	}
	if mark := t.readMark(id); mark.GetThrough() <= told.GetThrough() && mark.GetBirth() <= told.GetBirth() {
		t.putKeyRecord(id, cache.KeyRecord{})
	}
}

// keepFailed stores a message at the key that t has begun, until an operator settles it.
func (t *tx) keepFailed(message *pb.Message, why string) {
	if message == nil {
		return // It could not be read, and the entry is given up.
	}
	message.Why = why
	t.addKeyRecord(t.outboxRecord(wire.FailedName(t.takeRevision())), cache.KeyRecord{Time: t.meta().Time, Value: wire.Encode(message)})
}
