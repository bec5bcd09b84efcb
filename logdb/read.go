package logdb

import (
	"bytes"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

// Entries returns the group's entries in [from, through], as many as fit in maxBytes but at least
// one. It returns none if the log does not hold from. It is safe beside Commit.
func (db *DB) Entries(group base.GroupID, from, through base.Index, maxBytes int) ([]raft.Entry, error) {
	var entries []raft.Entry
	err := db.readGroup(group, func(it *pebble.Iterator, head Head) error {
		if from <= head.Base.Index || from > through {
			return nil
		}
		return walk(it, head, from, func(e raft.Entry) bool {
			maxBytes -= e.Size()
			if maxBytes < 0 && len(entries) > 0 {
				return false
			}
			e.Data = bytes.Clone(e.Data)
			entries = append(entries, e)
			return e.Index < through
		})
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// Stored returns the group's whole log: the entries up to applied in outline, and the rest in full.
func (db *DB) Stored(group base.GroupID, applied base.Index) (raft.Stored, error) {
	var stored raft.Stored
	err := db.readGroup(group, func(it *pebble.Iterator, head Head) error {
		stored.Hard, stored.Base = head.Hard, head.Base
		return walk(it, head, head.Base.Index+1, func(e raft.Entry) bool {
			if e.Index <= applied {
				stored.Applied = append(stored.Applied, raft.EntryInfo{Term: e.Term, Size: e.Size()})
			} else {
				e.Data = bytes.Clone(e.Data)
				stored.Tail = append(stored.Tail, e)
			}
			return true
		})
	})
	return stored, err
}

// Heads returns the head of every group, in order.
func (db *DB) Heads() ([]Head, error) {
	var heads []Head
	err := db.readGroups(func(_ *pebble.Iterator, head Head) error {
		heads = append(heads, head)
		return nil
	})
	return heads, err
}

func (db *DB) readOutlines() (map[base.GroupID]*outline, error) {
	groups := make(map[base.GroupID]*outline)
	err := db.readGroups(func(it *pebble.Iterator, head Head) error {
		log := &outline{head: head, last: head.Base.Index}
		groups[head.Group] = log
		for it.Next() {
			first, ok := decodeRunKey(it.Key())
			if !ok {
				break
			}
			log.runs = append(log.runs, first)
		}
		if err := it.Error(); err != nil || len(log.runs) == 0 {
			return err
		}
		return walk(it, head, log.runs[len(log.runs)-1], func(e raft.Entry) bool {
			log.last = e.Index
			return true
		})
	})
	return groups, err
}

// readGroup calls read, if the group has a head, with one view of that and its runs.
func (db *DB) readGroup(group base.GroupID, read func(*pebble.Iterator, Head) error) error {
	return db.readRange(appendKey(nil, group, kindHead), appendKey(nil, group, kindEnd), read)
}

func (db *DB) readGroups(read func(*pebble.Iterator, Head) error) error {
	return db.readRange([]byte{groupPrefix}, []byte{groupPrefix + 1}, read)
}

// readRange calls read with the iterator on each head in turn. read may move it.
func (db *DB) readRange(lower, upper []byte, read func(*pebble.Iterator, Head) error) error {
	return db.store.Read(db.store.Pebble, lower, upper, func(it *pebble.Iterator) error {
		for more := it.First(); more; {
			head, ok := decodeHead(it.Key(), it.Value())
			if !ok {
				return fmt.Errorf("key %x stands where a group's term and vote should be", it.Key())
			}
			if err := read(it, head); err != nil {
				return err
			}
			more = it.SeekGE(appendKey(nil, head.Group, kindEnd))
		}
		return nil
	})
}

// walk calls visit with each entry from index from on, until it returns false. An entry's Data is
// good only during the call.
func walk(it *pebble.Iterator, head Head, from base.Index, visit func(raft.Entry) bool) error {
	runs := appendKey(nil, head.Group, kindRun)
	run := func() (base.Index, bool) {
		if !it.Valid() || !bytes.HasPrefix(it.Key(), runs) {
			return 0, false
		}
		return decodeRunKey(it.Key())
	}
	// from is in the last run that starts at or before it. If there is none, this finds the head.
	if !it.SeekLT(append(appendRunKey(nil, head.Group, from), 0)) {
		return it.Error()
	}
	first, more := run()
	if !more {
		it.Next()
		first, more = run()
	}
	var packed []byte
	for more {
		if first > from {
			return fmt.Errorf("the log of group %d lacks entry %d", head.Group, from)
		}
		// Only the next run's key tells where this one's entries stop counting.
		packed = append(packed[:0], it.Value()...)
		if !it.Next() && it.Error() != nil {
			break
		}
		index := first
		first, more = run()
		for rest := packed; len(rest) > 0 && (!more || index < first); index++ {
			e, after, err := wire.NextEntry(rest)
			if err != nil || e.Index != index {
				return fmt.Errorf("entry %d of group %d is malformed", index, head.Group)
			}
			rest = after
			if index == from {
				from++
				if !visit(e) {
					return nil
				}
			}
		}
	}
	return it.Error()
}
