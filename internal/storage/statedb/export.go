package statedb

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// ErrNoShard means that the DB holds no state for a group.
var ErrNoShard = errors.New("this node holds no state for the shard")

// Sink takes a shard's contents in order: each key followed by its fields, then the key records that have
// not lapsed, kind by kind, then the changes, and then the reply records. Slices are good only during the call.
type Sink interface {
	Key(position base.Position, revision base.Revision)
	Field(name, value []byte)
	KeyRecord(KeyRecord)
	Change(Change)
	Record(client base.ClientID, data []byte)
	// Full reports whether the sink wants a pause.
	Full() bool
}

// Export reads one shard as it was at one moment, whatever is written, deleted or imported later.
// That rests on this package never excising, which would change what a Pebble snapshot sees.
type Export struct {
	db    *DB
	view  *pebble.Snapshot
	state *pb.ShardState
	at    Cursor
}

// Cursor is how far an Export has got.
type Cursor struct {
	// left is what remains to be read of each of the shardRanges.
	left []bounds
	// key is the bound of the last head that was read.
	key []byte
}

// Export starts reading the group's shard.
func (db *DB) Export(group base.GroupID) (*Export, error) {
	e := &Export{db: db, view: db.store.Pebble.NewSnapshot()}
	value, found, err := db.store.Get(e.view, stateKey(group))
	if err == nil && !found {
		err = ErrNoShard
	} else if err == nil {
		e.state, err = decodeState(stateKey(group), value)
		err = db.store.Check(err)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.at.left = shardRanges(e.state)
	return e, nil
}

// State returns the shard's state, which the caller must not change.
func (e *Export) State() *pb.ShardState { return e.state }

// Fill passes the next contents to sink until it is full, and reports whether all have been passed.
// No iterator stays open between calls, since it would pin the memtables of its time.
func (e *Export) Fill(sink Sink) (done bool, err error) {
	for part := range e.at.left {
		if err := e.drain(part, sink); err != nil || !e.at.left[part].empty() {
			return false, err
		}
	}
	return true, nil
}

// SkipChanges leaves the changes out of what remains to be read.
func (e *Export) SkipChanges() {
	for part := firstBucketPart; part < len(e.at.left)-1; part++ {
		e.at.left[part].lower = e.at.left[part].upper
	}
}

// firstBucketPart is where the changes start among the shardRanges.
const firstBucketPart = 1 + len(wire.KeyRecordKinds)

// Cursor returns where the next Fill would start.
func (e *Export) Cursor() Cursor { return e.at.clone() }

// Return goes back, or forward, to one of this export's cursors.
func (e *Export) Return(to Cursor) { e.at = to.clone() }

// clone leaves the bytes of the bounds shared, since they are replaced and never changed.
func (c Cursor) clone() Cursor { return Cursor{slices.Clone(c.left), bytes.Clone(c.key)} }

// Close must be called once.
func (e *Export) Close() error { return e.view.Close() }

func (e *Export) drain(part int, sink Sink) error {
	left := &e.at.left[part]
	if left.empty() {
		return nil
	}
	return e.db.store.Read(e.view, left.lower, left.upper, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			if sink.Full() {
				left.lower = bytes.Clone(it.Key())
				return nil
			}
			if err := e.pass(part, sink, it.Key(), it.Value()); err != nil {
				return err
			}
		}
		left.lower = left.upper
		return nil
	})
}

// pass gives sink one DB key from the shardRanges that part numbers.
func (e *Export) pass(part int, sink Sink, key, value []byte) error {
	switch {
	case part == 0:
		return e.passData(sink, key, value)
	case part == len(e.at.left)-1:
		client, err := decodeRecordKey(key)
		sink.Record(client, value)
		return err
	case part >= firstBucketPart:
		c, err := decodeChange(key, value)
		sink.Change(c)
		return err
	default:
		r, err := decodeKeyRecord(wire.KeyRecordKinds[part-1], key, value)
		if err == nil && !r.Kind.Lapsed(r.Time, e.state) {
			sink.KeyRecord(r)
		}
		return err
	}
}

func (e *Export) passData(sink Sink, key, value []byte) error {
	k, err := decodeDataKey(key)
	switch {
	case err != nil:
		return err
	case k.head:
		revision, err := decodeNumber[base.Revision](key, value)
		e.at.key = append(e.at.key[:0], k.bound...)
		sink.Key(k.position(), revision)
		return err
	case !bytes.Equal(k.bound, e.at.key):
		return malformed(key) // It has no head, and would pass for a field of the key before.
	default:
		sink.Field(k.field, value)
		return nil
	}
}
