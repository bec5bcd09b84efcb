package apply

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// A client that vanishes leaves its reply records behind, so memory holds only a cache of them:
//
//   - A result leaves memory with the checkpoint that stores it. A retry reads it back.
//   - The rest of a stored record is dropped when the node is short of memory, and is not read at a start. It is then
//     absent. It is read when its client calls, when it is among the next to expire, and before a split or a merge.

// windowBytes is how many bytes of absent records it takes for one more to be read in ahead of its expiry. Finding the
// oldest means reading them all, so this spreads that cost.
const windowBytes = 4 << 10

// absentRecords is what is known of the records that are only in the state DB.
type absentRecords struct {
	// any is set if there may be some. None was born before bornFrom.
	any      bool
	bornFrom base.Time
	// uncounted is set until records.bytes includes them.
	uncounted bool
}

// RecordsAreStored tells a new shard that the state DB holds its reply records.
func (s *Shard) RecordsAreStored() { s.records.absent = absentRecords{any: true, uncounted: true} }

// HasAbsentRecords reports whether the shard must recall its reply records before it splits or merges.
func (s *Shard) HasAbsentRecords() bool { return s.records.absent.any }

// RecordBytes is about the memory that reply records take, besides what DirtyBytes counts.
func (s *Shard) RecordBytes() int {
	return len(s.records.byClient)*recordMemory + s.records.replies*replyMemory
}

// dirtyBytes is about the memory that the next checkpoint would free, or allow to be freed.
func (rs *records) dirtyBytes() int { return rs.resultBytes + len(rs.unsaved)*recordMemory }

func (rs *records) mustBeWhole(group base.GroupID) {
	if rs.absent.any {
		panic(fmt.Sprintf("shard %d is split or merged while some reply records are only in the state DB", group))
	}
}

// decodeRecord returns a record whose results alias data.
func decodeRecord(group base.GroupID, client base.ClientID, data []byte) (*record, error) {
	stored, err := wire.DecodeRecord(data)
	if err != nil {
		return nil, fmt.Errorf("shard %d: reply record of client %x: %w", group, client, err)
	}
	r := &record{LowWater: stored.LowWater, Birth: stored.Birth, Replies: make([]reply, len(stored.Replies)), client: client}
	for i, one := range stored.Replies {
		r.Replies[i].Reply = one
	}
	return r, nil
}

// readRecord returns a client's record as the state DB has it, or nil.
func readRecord(db *statedb.DB, group base.GroupID, client base.ClientID) (*record, error) {
	data, err := db.Record(group, client)
	if data == nil || err != nil {
		return nil, err
	}
	return decodeRecord(group, client, data)
}

// dropResults leaves only the size of each result.
func (r *record) dropResults() *record {
	for i := range r.Replies {
		one := &r.Replies[i]
		one.storedBytes, one.Value = one.storedBytes+len(one.Value), nil
	}
	return r
}

// value returns the bytes of a reply's result, if r has them. r may be nil.
func (r *record) value(seq base.Seq) []byte {
	if r != nil {
		if i, found := r.search(seq); found {
			return r.Replies[i].Value
		}
	}
	return nil
}

// changed reports whether the state DB may be out of date on a client's record.
func (rs *records) changed(client base.ClientID) bool {
	_, changed := rs.unsaved[client]
	if !changed && rs.saving != nil {
		_, changed = rs.saving.byClient[client]
	}
	return changed
}

// find returns a client's record, or nil. It reads one that is absent. The caller checks t.fault.
func (t *tx) find(client base.ClientID) *record {
	rs := &t.shard.records
	if r := rs.byClient[client]; r != nil || !rs.absent.any || rs.changed(client) {
		return r
	}
	r, err := readRecord(t.db, t.shard.meta.Group, client)
	t.fault = errors.Join(t.fault, err)
	if r != nil {
		rs.hold(r.dropResults())
	}
	return r
}

// countRecords must come before the first use of a shard's records.
func (s *Shard) countRecords(db *statedb.DB) error {
	if !s.records.absent.uncounted {
		return nil
	}
	return s.records.readOldest(db, s.meta.Group)
}

// eachAbsent passes visit every absent record, without its results.
func (rs *records) eachAbsent(db *statedb.DB, group base.GroupID, visit func(*record)) error {
	return db.EachRecord(group, func(client base.ClientID, data []byte) error {
		if rs.byClient[client] != nil || rs.changed(client) {
			return nil
		}
		r, err := decodeRecord(group, client, data)
		if err == nil {
			visit(r.dropResults())
		}
		return err
	})
}

// readOldest brings the absent records that expire first into memory.
func (rs *records) readOldest(db *statedb.DB, group base.GroupID) error {
	var births []base.Time
	bytes := 0
	err := rs.eachAbsent(db, group, func(r *record) {
		births = append(births, r.Birth)
		bytes += recordOverhead + new(records).count(r.Replies, +1)
	})
	if rs.absent.uncounted {
		rs.bytes += bytes
	}
	rs.absent = absentRecords{}
	if err != nil || len(births) == 0 {
		return err
	}
	slices.Sort(births)
	last := births[min(bytes/windowBytes, len(births)-1)]
	return rs.readThrough(db, group, last)
}

// readThrough brings into memory the absent records that were born no later than last.
func (rs *records) readThrough(db *statedb.DB, group base.GroupID, last base.Time) error {
	rs.absent = absentRecords{}
	return rs.eachAbsent(db, group, func(r *record) {
		if r.Birth <= last {
			rs.hold(r)
		} else {
			rs.absent.add(r)
		}
	})
}

func (a *absentRecords) add(r *record) {
	if !a.any || r.Birth < a.bornFrom {
		a.any, a.bornFrom = true, r.Birth
	}
}

// recallRecords leaves no record absent.
func (s *Shard) recallRecords(db *statedb.DB) error {
	if err := s.countRecords(db); err != nil || !s.records.absent.any {
		return err
	}
	return s.records.readThrough(db, s.meta.Group, math.MaxInt64)
}

// shed drops from memory every record that the state DB has as it is.
func (rs *records) shed() {
	held := rs.byBirth
	rs.byClient, rs.byBirth, rs.replies, rs.resultBytes = nil, nil, 0, 0
	for _, r := range held {
		if rs.changed(r.client) {
			rs.hold(r)
		} else {
			rs.absent.add(r)
		}
	}
}

// recall gives one section's repeated commands their first results.
type recall struct {
	// stored is the client's record in the state DB, once a result has been needed from there.
	stored *record
}

// result returns the result of one of r's replies. The caller checks t.fault.
func (c *recall) result(t *tx, r *record, one reply) wire.Result {
	if one.storedBytes == 0 {
		return one.Result
	}
	if saving := t.shard.records.saving; saving != nil {
		one.Value = saving.byClient[r.client].value(one.Seq)
	}
	if len(one.Value) == 0 && c.stored == nil {
		var err error
		c.stored, err = readRecord(t.db, t.shard.meta.Group, r.client)
		t.fault = errors.Join(t.fault, err)
	}
	if len(one.Value) == 0 {
		one.Value = c.stored.value(one.Seq)
	}
	if len(one.Value) == 0 {
		// The replica has been deleted while this job was out, so nothing that the job does is used.
		return wire.Result{Status: wire.Again}
	}
	return one.Result
}

// recordChanges is the reply records of a checkpoint. It does not change.
type recordChanges struct {
	// byClient has nil for a record that has expired.
	byClient map[base.ClientID]*record
	donor    base.GroupID
	// bytes is about the memory that the changes take while they are written.
	bytes int
}

// takeChanges hands over the records that have changed, with the results that were in memory.
func (rs *records) takeChanges() *recordChanges {
	c := &recordChanges{byClient: make(map[base.ClientID]*record, len(rs.unsaved)), donor: rs.donor, bytes: rs.dirtyBytes()}
	for client := range rs.unsaved {
		r := rs.byClient[client]
		c.byClient[client] = nil
		if r == nil {
			continue
		}
		c.byClient[client] = &record{LowWater: r.LowWater, Birth: r.Birth, Replies: slices.Clone(r.Replies), client: client}
		for _, one := range r.Replies {
			c.bytes += one.storedBytes
			rs.resultBytes -= len(one.Value)
		}
		r.dropResults()
	}
	rs.unsaved, rs.saving, rs.donor = nil, c, 0
	return c
}

// writeTo adds the changes to batch, as those of group.
func (c *recordChanges) writeTo(batch *statedb.Batch, group base.GroupID) {
	for client, r := range c.byClient {
		if r == nil {
			batch.DeleteRecord(group, client)
			continue
		}
		whole, err := c.complete(batch.DB(), group, r)
		batch.Fail(err)
		batch.PutRecord(group, client, whole.Encode())
	}
}

// complete returns r with the results that earlier checkpoints have stored.
func (c *recordChanges) complete(db *statedb.DB, group base.GroupID, r *record) (whole wire.Record, err error) {
	whole = wire.Record{LowWater: r.LowWater, Birth: r.Birth, Replies: make([]wire.Reply, len(r.Replies))}
	var own, donated *record
	if slices.ContainsFunc(r.Replies, func(one reply) bool { return one.storedBytes > 0 }) {
		own, err = readRecord(db, group, r.client)
		if err == nil && c.donor != 0 {
			donated, err = readRecord(db, c.donor, r.client)
		}
	}
	for i, one := range r.Replies {
		if one.storedBytes > 0 {
			one.Value = own.value(one.Seq)
			if one.Value == nil {
				one.Value = donated.value(one.Seq)
			}
			if one.Value == nil && err == nil {
				err = fmt.Errorf("shard %d: the stored result of command %d of client %x is gone", group, one.Seq, r.client)
			}
		}
		whole.Replies[i] = one.Reply
	}
	return whole, err
}

// releasesReplies reports whether a section with no commands drops its client's replies. The first format ignores one.
// So does a frozen shard, whose records every replica of its neighbour must find alike.
func (m *Meta) releasesReplies() bool { return m.Format >= base.ClusterV2 && !m.Frozen() }
