package disk

import (
	"cmp"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// SpacesIn returns the names of the spaces that have a shard in the data directory of a stopped node. It
// only reads.
func SpacesIn(path string) (map[string]bool, error) {
	dir := directory{vfs.Default, path}
	l, err := dir.survey(dir)
	if err != nil {
		return nil, err
	}
	db, err := statedb.Open(pebbledb.Options{
		FS: dir.fs, Dir: dir.join(stateDir), Mode: pebbledb.Inspect, Node: l.Node, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	states, err := db.States()
	names := map[string]bool{}
	for _, state := range states {
		names[state.GetShard().GetSpace().GetName()] = true
	}
	return names, cmp.Or(err, db.Close())
}
