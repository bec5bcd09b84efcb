package pebbledb

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// Commits counts a DB's commits, from its creation.
type Commits uint64

// ledger shows which commits a DB holds. Commit n merges {1, n} into ledgerKey, so the two fields
// are equal unless a commit is missing from the middle. Pebble opens without complaint when an
// older WAL is gone or the MANIFEST has lost a flush, and the latest number alone would hide that.
// It is stored as held[8] latest[8], in little-endian order.
type ledger struct {
	held, latest Commits
}

const ledgerBytes = 16

var errLedger = errors.New("its count of commits is malformed")

func (l *ledger) encode() []byte {
	b := binary.LittleEndian.AppendUint64(make([]byte, 0, ledgerBytes), uint64(l.held))
	return binary.LittleEndian.AppendUint64(b, uint64(l.latest))
}

func (l *ledger) add(encoded []byte) error {
	if len(encoded) != ledgerBytes {
		return errLedger
	}
	l.held += Commits(binary.LittleEndian.Uint64(encoded))
	l.latest = max(l.latest, Commits(binary.LittleEndian.Uint64(encoded[8:])))
	return nil
}

func (l *ledger) MergeNewer(value []byte) error { return l.add(value) }
func (l *ledger) MergeOlder(value []byte) error { return l.add(value) }

func (l *ledger) Finish(bool) ([]byte, io.Closer, error) { return l.encode(), nil, nil }

func ledgerMerger() *pebble.Merger {
	return &pebble.Merger{
		Name: "shardd.ledger",
		Merge: func(_, value []byte) (pebble.ValueMerger, error) {
			l := new(ledger)
			return l, l.add(value)
		},
	}
}
