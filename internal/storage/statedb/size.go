package statedb

import (
	"bytes"
	"math/big"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
)

const (
	// maxBisections bounds the search for a large span's middle. Each step discards at least one
	// record, and usually half of them.
	maxBisections = 128
	// tableKeyOverhead is what a table's raw key holds beyond a position and a field: this
	// package's framing, and Pebble's trailer.
	tableKeyOverhead = idKeyBytes + markBytes + 8
)

// Size returns the logical bytes in span: its positions, field names and values, and the names and values of its key
// records. Each of those parts is exact up to 1 MiB, and an estimate beyond.
func (db *DB) Size(space base.SpaceID, span base.Span) (int64, error) {
	total, _, err := db.weigh(space, span)
	return total, err
}

// weigh returns the size of span, and the largest of its spanRanges.
func (db *DB) weigh(space base.SpaceID, span base.Span) (total int64, largest bounds, _ error) {
	most := int64(-1)
	for _, b := range spanRanges(space, span) {
		size, err := db.sizeOf(b)
		if err != nil {
			return 0, b, err
		}
		total += size
		if size > most {
			most, largest = size, b
		}
	}
	return total, largest, nil
}

func (db *DB) sizeOf(b bounds) (int64, error) {
	var size int64
	err := db.read(b, func(it *pebble.Iterator) (err error) {
		size, err = count(it, db.limits.exactSize)
		if err != nil || !it.Valid() {
			return err
		}
		e, err := db.newEstimator(bounds{b.lower, it.Key()})
		if err != nil {
			return err
		}
		estimate, err := e.bytes(b)
		size = max(size, estimate)
		return err
	})
	return size, err
}

// Middle returns the position of the key that best halves span's bytes, which is never its first.
// It is empty if span has fewer than two keys. It is exact up to 32 MiB, and an estimate beyond.
// Where one kind of key record outweighs the fields, it halves those records.
func (db *DB) Middle(space base.SpaceID, span base.Span) (base.Position, error) {
	_, b, err := db.weigh(space, span)
	if err != nil {
		return "", err
	}
	var middle base.Position
	err = db.read(b, func(it *pebble.Iterator) error {
		size, err := count(it, db.limits.exactMiddle)
		switch {
		case err != nil:
		case it.Valid():
			middle, err = db.estimateMiddle(it, b)
		default:
			middle, err = exactMiddle(it, size)
		}
		return err
	})
	return middle, err
}

// count adds up logical bytes. It leaves the iterator valid if it stopped because of limit.
func count(it *pebble.Iterator, limit int64) (int64, error) {
	var size int64
	for it.First(); it.Valid() && size <= limit; it.Next() {
		key, err := decodeSpanKey(it.Key())
		if err != nil {
			return 0, err
		}
		size += key.logicalBytes(len(it.Value()))
	}
	return size, it.Error()
}

func exactMiddle(it *pebble.Iterator, size int64) (base.Position, error) {
	// best is the last candidate that left less than half before it, by shortfall/2.
	var best, previous []byte
	var before, shortfall int64
	for more := it.First(); more; more = it.Next() {
		key, err := decodeSpanKey(it.Key())
		if err != nil {
			return "", err
		}
		if previous != nil && !bytes.Equal(key.bound, previous) {
			if excess := 2*before - size; excess >= 0 {
				if best == nil || excess < shortfall {
					return key.position(), nil
				}
				break
			}
			best, shortfall = append(best[:0], key.bound...), size-2*before
		}
		previous = append(previous[:0], key.bound...)
		before += key.logicalBytes(len(it.Value()))
	}
	if best == nil {
		return "", nil
	}
	return dataKey{bound: best}.position(), nil
}

// estimateMiddle bisects the span's records. The iterator stands where count stopped.
func (db *DB) estimateMiddle(it *pebble.Iterator, b bounds) (base.Position, error) {
	e, err := db.newEstimator(bounds{b.lower, it.Key()})
	if err != nil {
		return "", err
	}
	total, err := e.bytes(b)
	if err != nil || !it.Last() {
		return "", err
	}
	high := bytes.Clone(it.Key())
	if !it.First() {
		return "", nil
	}
	low := bytes.Clone(it.Key())
	first, err := decodeSpanKey(low)
	if err != nil {
		return "", err
	}
	for i := 0; i < maxBisections && bytes.Compare(low, high) < 0; i++ {
		probe := between(low, high)
		before, err := e.bytes(bounds{b.lower, probe})
		switch {
		case err != nil:
			return "", err
		case 2*before < total && it.SeekGE(probe):
			low = bytes.Clone(it.Key())
		case 2*before >= total && it.SeekLT(probe):
			high = bytes.Clone(it.Key())
		default:
			return "", it.Error()
		}
	}
	key, err := decodeSpanKey(low)
	if err == nil && bytes.Equal(key.bound, first.bound) {
		if !it.SeekGE(first.end()) {
			return "", nil
		}
		key, err = decodeSpanKey(it.Key())
	}
	if err != nil {
		return "", err
	}
	return key.position(), nil
}

// between returns a byte string above low and not above high, about half way.
func between(low, high []byte) []byte {
	width := max(len(low), len(high)) + 1
	fraction := func(b []byte) *big.Int {
		padded := make([]byte, width)
		copy(padded, b)
		return new(big.Int).SetBytes(padded)
	}
	sum := new(big.Int).Add(fraction(low), fraction(high))
	if half := sum.Rsh(sum, 1).FillBytes(make([]byte, width)); bytes.Compare(half, high) < 0 {
		return half
	}
	return high // They differ only by trailing zeros.
}

// estimator guesses logical bytes without reading them.
type estimator struct {
	db *DB
	// expansion is the logical bytes that a byte of table stands for.
	expansion float64
}

// newEstimator takes the few tables that hold typical as a guide to how well a span compresses.
func (db *DB) newEstimator(typical bounds) (estimator, error) {
	levels, err := db.store.Pebble.SSTables(pebble.WithKeyRangeFilter(typical.lower, typical.upper), pebble.WithProperties())
	var logical, stored float64
	for _, level := range levels {
		for _, table := range level {
			if p := table.Properties; !table.Virtual && p.RawValueSize > 0 {
				logical += float64(p.RawKeySize+p.RawValueSize) - float64(p.NumEntries*tableKeyOverhead)
				stored += float64(table.Size)
			}
		}
	}
	if logical <= 0 {
		return estimator{db, 1}, err
	}
	return estimator{db, logical / stored}, err
}

func (e estimator) bytes(b bounds) (int64, error) {
	stored, err := e.db.store.Pebble.EstimateDiskUsage(b.lower, b.upper)
	return int64(float64(stored)*e.expansion) + e.db.unflushed.within(b), err
}
