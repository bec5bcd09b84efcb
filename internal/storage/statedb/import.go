package statedb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/wire"
)

// Import gathers a shard's contents outside the DB, to install them at once. It must be given them
// in a Sink's order, and within the shard's span. A small shard stays in memory. A larger one goes
// to tables, each of which also deletes what the DB holds in its range.
type Import struct {
	db    *DB
	path  string
	state *pb.ShardState
	shard base.Descriptor

	// head is the DB key of the last head, and key is scratch space.
	head, key []byte

	// held is the contents so far, until they are too many and spilled is set.
	held      []pair
	heldBytes int
	spilled   bool

	// files is every file that was started.
	files []string
	// table, if not nil, is being written. It is to cover the start of ranges[0].
	table      *sstable.Writer
	tableBytes int
	// ranges is what no finished table covers yet: the span's keys, key records and changes, then the reply records.
	ranges []bounds
}

type pair struct {
	key, value []byte
}

// NewImport starts an import of the shard that state describes. Its files' names start with path.
func (db *DB) NewImport(path string, state *pb.ShardState) *Import {
	shard := wire.DescriptorOf(state.GetShard())
	return &Import{db: db, path: path, state: state, shard: shard, ranges: shardRanges(state)}
}

// Key adds a key's head.
func (m *Import) Key(position base.Position, revision base.Revision) error {
	m.head = appendKey(m.head[:0], Key{m.shard.Space.ID, position}, markHead, "")
	return m.explain(m.add(m.head, binary.AppendUvarint(nil, uint64(revision))))
}

// Field adds a field to the last key.
func (m *Import) Field(name, value []byte) error {
	m.key = append(append(append(m.key[:0], m.head[:len(m.head)-1]...), markField), name...)
	return m.explain(m.add(m.key, value))
}

// KeyRecord adds a key record.
func (m *Import) KeyRecord(r KeyRecord) error {
	m.key = r.appendKey(m.key[:0], m.shard.Space.ID)
	return m.explain(m.add(m.key, r.AppendValue(nil)))
}

// Change adds a change, whose bucket must be one of the state's.
func (m *Import) Change(c Change) error {
	m.key = c.appendKey(m.key[:0], m.shard.Space.ID)
	return m.explain(m.add(m.key, c.Packed))
}

// Record adds a reply record.
func (m *Import) Record(client base.ClientID, data []byte) error {
	m.key = appendRecordKey(m.key[:0], m.shard.Group, client)
	return m.explain(m.add(m.key, data))
}

// Finish ends the contents, and syncs the files.
func (m *Import) Finish() error {
	for m.spilled && len(m.ranges) > 0 {
		if err := m.endRange(); err != nil {
			return m.explain(err)
		}
	}
	return nil
}

// Install follows Finish. In one durable step it deletes all of span, which must cover the shard's,
// and the group's reply records, and adds the contents and the state. The absorbed groups lose
// their state and get a tombstone for good. It removes the files.
func (m *Import) Install(span base.Span, absorbed ...base.GroupID) error {
	own, all := spanRanges(m.shard.Space.ID, m.shard.Span), spanRanges(m.shard.Space.ID, span)
	replaced, err := m.db.store.Replaced(all[0].lower, all[0].upper)
	var oldChanges []bounds
	if err == nil {
		oldChanges, err = m.oldChanges(span)
	}
	switch {
	case err != nil:
	case bytes.Compare(all[0].lower, own[0].lower) > 0 || bytes.Compare(all[0].upper, own[0].upper) < 0:
		err = fmt.Errorf("cannot install shard %d by clearing only a part of its span", m.shard.Group)
	case m.spilled:
		margins := oldChanges
		for i := range all {
			margins = append(margins, bounds{all[i].lower, own[i].lower}, bounds{own[i].upper, all[i].upper})
		}
		err = m.ingest(absorbed, margins)
	default:
		err = m.commit(append(all, oldChanges...), absorbed)
	}
	if err == nil {
		m.db.store.ReclaimGarbage(replaced)
	}
	return errors.Join(err, m.Discard())
}

// oldChanges returns the ranges in which the DB has changes of span, without those that the import's own tables delete.
func (m *Import) oldChanges(span base.Span) (ranges []bounds, _ error) {
	space, imported := m.shard.Space.ID, BucketsOf(m.state)
	stored, err := m.db.storedBuckets(space, span)
	for _, bucket := range stored {
		all, own := changeBounds(space, bucket, span), changeBounds(space, bucket, m.shard.Span)
		if m.spilled && slices.Contains(imported, bucket) {
			ranges = append(ranges, bounds{all.lower, own.lower}, bounds{own.upper, all.upper})
		} else {
			ranges = append(ranges, all)
		}
	}
	return ranges, err
}

// Discard removes the files. It may be called at any time, and again.
func (m *Import) Discard() error {
	if m.table != nil {
		_ = m.table.Close() // Whether it was written no longer matters.
	}
	var failed error
	for _, file := range m.files {
		if err := m.db.fs.Remove(file); !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	m.table, m.files, m.held = nil, nil, nil
	return m.explain(failed)
}

// batch returns one that puts the held contents in place of what the DB has in replaced.
func (m *Import) batch(replaced ...bounds) *Batch {
	b := m.db.NewBatch()
	for _, r := range replaced {
		b.deleteRange(r)
	}
	for _, p := range m.held {
		b.putData(p.key, p.value, len(p.value))
	}
	return b
}

func (m *Import) commit(all []bounds, absorbed []base.GroupID) error {
	b := m.batch(append(all, recordBounds(m.shard.Group))...)
	b.PutState(m.state)
	for _, group := range absorbed {
		b.DeleteShard(group)
		b.PutTombstone(group, base.NoMoreReplicas)
	}
	return b.Commit()
}

// ingest adds tables for the state, the absorbed groups' ends, and the margins, which are to be left empty.
func (m *Import) ingest(absorbed []base.GroupID, margins []bounds) error {
	for _, group := range absorbed {
		margins = append(margins, prefixBounds(stateKey(group)), recordBounds(group))
		if err := m.addTable(appendID(nil, tombstonePrefix, group), binary.AppendUvarint(nil, uint64(base.NoMoreReplicas))); err != nil {
			return m.explain(err)
		}
	}
	for _, margin := range margins {
		if margin.empty() {
			continue
		}
		if err := m.endTable(margin); err != nil {
			return m.explain(err)
		}
	}
	state, err := m.state.MarshalVT()
	if err == nil {
		err = m.addTable(stateKey(m.shard.Group), state)
	}
	if err != nil {
		return m.explain(err)
	}
	tables := m.files
	return m.db.store.Ingest(tables, m.nextFile())
}

// addTable adds a table with one key in it.
func (m *Import) addTable(key, value []byte) error {
	if err := m.set(key, value); err != nil {
		return err
	}
	return m.closeTable()
}

func (m *Import) add(key, value []byte) error {
	if m.spilled {
		return m.write(key, value)
	}
	m.held = append(m.held, pair{bytes.Clone(key), bytes.Clone(value)})
	m.heldBytes += len(key) + len(value)
	if m.heldBytes <= m.db.limits.importMemory {
		return nil
	}
	held := m.held
	m.held, m.spilled = nil, true
	for _, p := range held {
		if err := m.write(p.key, p.value); err != nil {
			return err
		}
	}
	return nil
}

func (m *Import) write(key, value []byte) error {
	var err error
	for err == nil && bytes.Compare(key, m.ranges[0].upper) >= 0 {
		err = m.endRange()
	}
	if r := &m.ranges[0]; err == nil && m.tableBytes >= m.db.limits.importTable {
		covered := bounds{r.lower, bytes.Clone(key)}
		r.lower, err = covered.upper, m.endTable(covered)
	}
	if err != nil {
		return err
	}
	return m.set(key, value)
}

func (m *Import) set(key, value []byte) error {
	if err := m.openTable(); err != nil {
		return err
	}
	m.tableBytes += len(key) + len(value)
	return m.table.Set(key, value)
}

func (m *Import) endRange() error {
	r := m.ranges[0]
	m.ranges = m.ranges[1:]
	return m.endTable(r)
}

// endTable ends the table with a deletion of covered, which spares the table's own keys.
func (m *Import) endTable(covered bounds) error {
	if err := m.openTable(); err != nil {
		return err
	}
	return errors.Join(m.table.DeleteRange(covered.lower, covered.upper), m.closeTable())
}

func (m *Import) openTable() (err error) {
	if m.table == nil {
		m.table, err = m.db.store.NewTable(m.nextFile())
	}
	return err
}

func (m *Import) closeTable() error {
	table := m.table
	m.table, m.tableBytes = nil, 0
	return table.Close()
}

func (m *Import) nextFile() string {
	file := fmt.Sprintf("%s-%d.sst", m.path, len(m.files))
	m.files = append(m.files, file)
	return file
}

func (m *Import) explain(err error) error {
	if err != nil {
		return pebbledb.Failed(m.db.fs.PathDir(m.path), err)
	}
	return nil
}
