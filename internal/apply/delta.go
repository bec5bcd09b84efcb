package apply

import (
	"bytes"
	"cmp"
	"unique"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// applyDelta makes a delta's effects part of the applied state, on the leader as on every other replica. It runs no
// handler and refuses no effect. It fails only if the bytes are not a delta, and has then changed nothing. The caller
// checks for a storage fault.
//
// Every value is copied, since it would otherwise keep alive the whole frame in which the entry arrived.
func (t *tx) applyDelta(data []byte) error {
	s := t.shard
	delta, err := s.readDelta(data)
	if err != nil {
		return err
	}
	s.meta.Revision = delta.Revision
	if s.meta.advance(delta.Head) {
		s.meta.NextTimer = s.timers.first().due
		s.tail.Drop(s.meta.Changes.Expire(s.meta.Span, s.meta.Time))
	}
	var effect wire.Effect
	var replies replyRun
	var results resultSlab
	for delta.Next(&effect) {
		switch effect.Kind {
		case wire.SetField, wire.DeleteField:
			if string(effect.Name) != s.lastField {
				s.lastField = string(effect.Name)
			}
			t.writes.Fields.Put(cache.Field{Name: s.lastField, Value: effect.Value})
		case wire.WriteKey:
			t.applyWrite(&effect)
		case wire.PutKeyRecord, wire.AddKeyRecord:
			t.applyKeyRecord(&effect)
		case wire.TakeRevision:
			s.meta.Revision++
		case wire.BeginReplies:
			replies.end(&s.records)
			t.find(effect.Client)
			replies = replyRun{s.records.of(effect.Client), effect.Seq, effect.Time}
		case wire.AddReply:
			s.records.remember(replies.record, effect.Seq, replies.birth, wire.Result{Status: effect.Status, Value: results.keep(effect.Value)})
		}
	}
	replies.end(&s.records)
	t.expireRecords()
	return nil
}

// readDelta checks that all of a delta can be read. Meanwhile it has its keys fetched into the processor's cache.
func (s *Shard) readDelta(data []byte) (wire.Delta, error) {
	delta, err := wire.ReadDelta(data)
	if err != nil {
		return delta, err
	}
	var effect wire.Effect
	ahead, check := cache.Lookahead{Dirty: &s.dirty}, delta
	for check.Next(&effect) {
		if effect.Kind == wire.WriteKey {
			ahead.Add(effect.Key)
		}
	}
	ahead.Fetch()
	return delta, check.Err()
}

// applyWrite gives a key the fields that have gathered in t.
func (t *tx) applyWrite(effect *wire.Effect) {
	t.shard.meta.Revision++
	t.key, t.writes.Cleared, t.writes.Revision = effect.Key, effect.Cleared, cmp.Or(effect.Revision, t.shard.meta.Revision)
	if t.shard.meta.Changes.Keeps() {
		t.keepChange(effect, t.writes.Revision)
	}
	if effect.Emptied {
		t.writes.Revision = 0
	} else {
		t.shard.meta.Blank = false
	}
	t.shard.dirty.AbsorbCopy(t.key, &t.writes)
	t.shard.watches.noticeWrite(t.key, &t.writes)
	t.resetWrites()
}

func (t *tx) applyKeyRecord(effect *wire.Effect) {
	s := t.shard
	if effect.Record == wire.Timer {
		s.setTimer(timer{string(effect.Key), unique.Make(string(effect.Name)).Value(), effect.Time})
		return
	}
	id := cache.KeyRecordID{Kind: effect.Record, Key: string(effect.Key), Name: string(effect.Name)}
	record := cache.KeyRecord{Time: effect.Time, Value: bytes.Clone(effect.Value)}
	if effect.Kind == wire.AddKeyRecord {
		s.dirty.AddKeyRecord(id, record)
	} else {
		s.dirty.PutKeyRecord(id, record)
	}
	if id.Kind == wire.IdempotencyRecord {
		s.watches.noticeRecord(id)
	} else {
		t.noteBetweenKeys(id, record)
	}
}

// resultSlab copies small results into one allocation. They leave memory at about the same time, by the next checkpoint
// at the latest.
type resultSlab []byte

func (slab *resultSlab) keep(value []byte) []byte {
	const smallBytes, slabBytes = 32, 256
	if len(value) == 0 || len(value) > smallBytes {
		return bytes.Clone(value)
	}
	if len(value) > cap(*slab) {
		*slab = make([]byte, slabBytes)
	}
	kept := (*slab)[:copy(*slab, value):len(value)]
	*slab = (*slab)[len(value):]
	return kept
}

// replyRun is a run of one client's replies in a delta. The zero value is none.
type replyRun struct {
	record   *record
	lowWater base.Seq
	birth    base.Time
}

func (run replyRun) end(rs *records) {
	if run.record != nil {
		rs.settle(run.record, run.lowWater)
	}
}
