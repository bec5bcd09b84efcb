package apply

import (
	"errors"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// OpenTransactions returns up to limit of the transactions that have a lock or a record in a stored shard, at the end
// of its log's tail. It is for a recovery's survey, and runs no handler.
func OpenTransactions(db *statedb.DB, stored Meta, tail []raft.Entry, limit int) ([]*pb.OpenTransaction, error) {
	s := New(stored, nil)
	for _, entry := range tail {
		if entry.Kind == raft.EntryCommands && wire.IsDelta(entry.Data) {
			s.takeLockRecords(entry.Data)
		}
	}
	open := map[string]*pb.OpenTransaction{}
	var malformed error
	err := s.eachRecord(db, wire.LockRecord, func(r agenda.Record) bool {
		found, err := openTransactionIn(r, base.Address{Space: stored.Space.ID, Key: r.Key})
		malformed = errors.Join(malformed, err)
		if known := open[string(found.GetId())]; known != nil {
			known.Keys = append(known.Keys, found.GetKeys()...)
		} else if found != nil {
			open[string(found.GetId())] = found
		}
		return len(open) < limit
	})
	var sorted []*pb.OpenTransaction
	for _, id := range slices.Sorted(maps.Keys(open)) {
		sorted = append(sorted, open[id])
	}
	return sorted, errors.Join(err, malformed)
}

// takeLockRecords applies those alone of a delta's effects.
func (s *Shard) takeLockRecords(data []byte) {
	delta, _ := wire.ReadDelta(data) // One that does not decode has none.
	for effect := new(wire.Effect); delta.Next(effect); {
		if (effect.Kind == wire.PutKeyRecord || effect.Kind == wire.AddKeyRecord) && effect.Record == wire.LockRecord {
			id := cache.KeyRecordID{Kind: wire.LockRecord, Key: string(effect.Key), Name: string(effect.Name)}
			s.dirty.PutKeyRecord(id, cache.KeyRecord{Time: effect.Time, Value: effect.Value})
		}
	}
}

// openTransactionIn returns what a record at an address shows, or nil if it is an intent.
func openTransactionIn(r agenda.Record, at base.Address) (*pb.OpenTransaction, error) {
	if id, isRecord := wire.TransactionOf(r.Name); isRecord {
		var record pb.TransactionRecord
		err := record.UnmarshalVT(r.Value)
		return &pb.OpenTransaction{Id: id[:], Home: wire.AddressProto(at), Keys: record.GetKeys()}, err
	}
	if r.Name != wire.LockName {
		return nil, nil
	}
	lock, _, err := wire.DecodeLock(r.Value)
	return &pb.OpenTransaction{Id: lock.ID[:], Home: wire.AddressProto(lock.Home), Keys: []*pb.Address{wire.AddressProto(at)}}, err
}
