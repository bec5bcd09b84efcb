package pebbledb

import (
	"runtime"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/openfiles"
)

// minTablesPerShard keeps a small cache from being cut into parts that each hold next to nothing.
const minTablesPerShard = 16

// newFileCache keeps a DB's open tables within its share of the process's files. Pebble's own
// MaxOpenFiles never goes below 64 tables. The caller calls Unref.
func newFileCache(small bool) *pebble.FileCache {
	tables := openfiles.Tables()
	shards := max(1, min(runtime.GOMAXPROCS(0), tables/minTablesPerShard))
	if small {
		shards = 1
	}
	return pebble.NewFileCache(shards, tables)
}
