package pebbledb

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

// Format names what a DB holds, and the version of its keys and values.
type Format struct {
	Name    string
	Version uint32
	// Kinds is the bytes that its keys start with, in order. None is 0 or 255.
	Kinds []byte
}

// pebbleFormat is the version of Pebble's own files. Its WAL records how far it was synced, which tells
// damage from a torn tail. Opening a DB with a higher one converts it, and no earlier build reads it again.
const pebbleFormat = pebble.FormatValueSeparation

// checkPebbleFormat comes before Pebble's own check, whose error cannot be told from damage.
func checkPebbleFormat(o Options) error {
	marker, err := atomicfs.ReadMarker(o.FS, o.Dir, "format-version")
	if err != nil {
		return Explain(o.Dir, err)
	}
	// Pebble reports a marker that is missing or malformed.
	if version, err := strconv.ParseUint(marker, 10, 64); err == nil && version > uint64(pebbleFormat) {
		return Newer(o.Dir, fmt.Errorf("its files are in Pebble's format %d, and this build reads format %d", version, uint64(pebbleFormat)))
	}
	return nil
}

// checkKinds refuses a key of a kind that this build would never read, and so would leave behind when
// a shard moves. It looks only between the known kinds, where there is nothing to skip.
func (db *DB) checkKinds(kinds []byte) error {
	from := byte(1)
	for _, kind := range kinds {
		if err := db.checkUnused([]byte{from}, []byte{kind}); err != nil {
			return err
		}
		from = kind + 1
	}
	return db.checkUnused([]byte{from}, nil)
}

func (db *DB) checkUnused(lower, upper []byte) error {
	var stray error
	err := db.Read(db.Pebble, lower, upper, func(it *pebble.Iterator) error {
		if it.First() {
			stray = Newer(db.dir, fmt.Errorf("this build does not know keys of kind %q", it.Key()[0]))
		}
		return nil
	})
	return cmp.Or(err, stray)
}
