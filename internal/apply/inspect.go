package apply

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxInspectedRecords bounds the key records of one kind in an inspection.
const maxInspectedRecords = 100

// inspect answers wire.OpInspect for the key that t has begun. It shows a locked key as it was before its transaction.
// The caller checks t.fault.
func (t *tx) inspect(argument []byte) wire.Result {
	var asked pb.InspectArgument
	if asked.UnmarshalVT(argument) != nil {
		return invalid("the argument of %s does not decode", wire.OpInspect)
	}
	key := &sharddpb.Batch_Key{Key: t.key, Revision: uint64(t.seenRevision())}
	found := &pb.Inspection{Stored: &sharddpb.Batch{Keys: []*sharddpb.Batch_Key{key}}}
	size := 0
	t.walk(cache.Window{From: string(asked.GetFrom())}, func(name string, value []byte) bool {
		size += len(name) + len(value)
		if count := len(key.Fields); count > 0 && (count >= int(asked.GetLimit()) || size > maxPageBytes) {
			found.Next = []byte(name)
			return false
		}
		key.Fields = append(key.Fields, &sharddpb.Batch_Field{Name: []byte(name), Value: bytes.Clone(value)})
		return true
	})
	t.inspectRecords(found)
	return wire.Result{Value: wire.Encode(found)}
}

func (t *tx) inspectRecords(found *pb.Inspection) {
	stored := found.GetStored()
	t.fault = errors.Join(t.fault, t.shard.loadTimers(t.db))
	for _, set := range t.keyTimers() {
		stored.Timers = append(stored.Timers, &sharddpb.Batch_Annex{Name: []byte(set.name), Time: int64(set.due)})
	}
	t.fault = errors.Join(t.fault, t.shard.timers.err())
	if l := t.lock(); l != nil {
		since := t.keyRecord(t.lockRecord(wire.LockName)).Time
		stored.Locks, found.LockWrites = []*sharddpb.Batch_Annex{{Time: int64(since), Value: l.Encode(nil)}}, l.Writes
	}
	for _, kind := range []*wire.KeyRecordKind{wire.IdempotencyRecord, wire.DelayedMessage, wire.OutboxRecord} {
		records := t.shownRecords(kind)
		found.Abridged = found.Abridged || len(records) > maxInspectedRecords
		*kind.InBackup(stored) = records[:min(len(records), maxInspectedRecords)]
	}
}

// shownRecords returns the first of the key's records of one kind, and more than maxInspectedRecords if it has them.
func (t *tx) shownRecords(kind *wire.KeyRecordKind) []*sharddpb.Batch_Annex {
	byName, unsaved := map[string]*sharddpb.Batch_Annex{}, map[string]bool{}
	add := func(name string, r cache.KeyRecord) {
		if shown := t.shown(kind, name, r); shown != nil {
			byName[name] = shown
		}
	}
	for _, layer := range t.layers(new([3]*cache.Layer)) {
		for id, r := range layer.KeyRecords() { // unordered: they are sorted below
			if id.Kind == kind && id.Key == string(t.key) && !unsaved[id.Name] {
				unsaved[id.Name] = true
				add(id.Name, r)
			}
		}
	}
	enough := len(byName) + maxInspectedRecords + 1
	err := t.db.RecordsOfKey(kind, t.stored(), importMarkPrefix, func(r statedb.KeyRecord) bool {
		if !unsaved[r.Name] {
			add(r.Name, cache.KeyRecord{Time: r.Time, Value: r.Value})
		}
		return len(byName) < enough
	})
	t.fault = errors.Join(t.fault, err)
	return slices.SortedFunc(maps.Values(byName), func(a, b *sharddpb.Batch_Annex) int {
		return strings.Compare(string(a.GetName()), string(b.GetName()))
	})
}

// shown returns a record without its result or its argument, either of which may be large. It returns nil for one that
// is gone, or is only the platform's own bookkeeping.
func (t *tx) shown(kind *wire.KeyRecordKind, name string, r cache.KeyRecord) *sharddpb.Batch_Annex {
	shown := &sharddpb.Batch_Annex{Name: []byte(name), Time: int64(r.Time)}
	if kind == wire.IdempotencyRecord {
		if r.Time <= max(t.meta().Time, t.clock) || !utf8.ValidString(name) {
			return nil
		}
		return shown
	}
	if _, isMark := wire.PairOf(name); isMark || r.Time == 0 {
		return nil
	}
	message := t.decodeMessage(r.Value)
	message.Argument, message.Cause = nil, nil
	shown.Value = wire.Encode(message)
	if kind == wire.DelayedMessage {
		shown.Time = int64(t.shard.timers.due(timer{key: string(t.key), name: name}))
	}
	return shown
}
