package statedb

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Record is a client's reply record in a shard. Its Data means nothing to this package.
type Record struct {
	Client base.ClientID
	Data   []byte
}

// Records returns the group's reply records, in the order of their clients.
func (db *DB) Records(group base.GroupID) ([]Record, error) {
	var records []Record
	err := db.EachRecord(group, func(client base.ClientID, data []byte) error {
		records = append(records, Record{Client: client, Data: bytes.Clone(data)})
		return nil
	})
	return records, err
}

// EachRecord passes the same to visit, one at a time. data is good only during the call.
func (db *DB) EachRecord(group base.GroupID, visit func(client base.ClientID, data []byte) error) error {
	return db.each(recordBounds(group), func(key, value []byte) error {
		client, err := decodeRecordKey(key)
		if err != nil {
			return err
		}
		return visit(client, value)
	})
}

// Record returns one client's reply record, or nil.
func (db *DB) Record(group base.GroupID, client base.ClientID) ([]byte, error) {
	data, _, err := db.store.Get(db.store.Pebble, appendRecordKey(nil, group, client))
	return data, err
}

// DB returns the batch's DB, in which none of the batch shows until Commit.
func (b *Batch) DB() *DB { return b.db }

// Fail makes Commit fail, unless err is nil.
func (b *Batch) Fail(err error) { b.note(err) }

// States returns the state of every shard, by group.
func (db *DB) States() (map[base.GroupID]*pb.ShardState, error) {
	return readByGroup(db, statePrefix, decodeState)
}

// Tombstones returns, for each group that has lost a replica here, the lowest replica ID that may
// still live here.
func (db *DB) Tombstones() (map[base.GroupID]base.ReplicaID, error) {
	return readByGroup(db, tombstonePrefix, decodeNumber[base.ReplicaID])
}

func readByGroup[V any](db *DB, prefix byte, decode func(key, value []byte) (V, error)) (map[base.GroupID]V, error) {
	all := make(map[base.GroupID]V)
	err := db.each(prefixBounds([]byte{prefix}), func(key, value []byte) (err error) {
		if len(key) != idKeyBytes {
			return malformed(key)
		}
		all[base.GroupID(binary.BigEndian.Uint64(key[1:]))], err = decode(key, value)
		return err
	})
	return all, err
}

func (db *DB) each(b bounds, visit func(key, value []byte) error) error {
	return db.read(b, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			if err := visit(it.Key(), it.Value()); err != nil {
				return err
			}
		}
		return nil
	})
}

func decodeRecordKey(key []byte) (base.ClientID, error) {
	if len(key) != idKeyBytes+len(base.ClientID{}) {
		return base.ClientID{}, malformed(key)
	}
	return base.ClientID(key[idKeyBytes:]), nil
}

func decodeState(key, value []byte) (*pb.ShardState, error) {
	state := new(pb.ShardState)
	if state.UnmarshalVT(value) != nil {
		return nil, malformed(key)
	}
	return state, nil
}

func stateKey(group base.GroupID) []byte { return appendID(nil, statePrefix, group) }
