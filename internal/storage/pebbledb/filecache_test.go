//go:build linux || darwin

package pebbledb

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestDBWithMoreTablesThanTheLimitOfOpenFilesCanBeRead(t *testing.T) {
	const limit = 64
	var was syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &was))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: was.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &was)) }()

	options := Options{FS: vfs.Default, Dir: t.TempDir(), Mode: Create, Node: 1}
	db, err := Open(options, testFormat(), &pebble.Options{DisableAutomaticCompactions: true})
	must(t, err)
	defer func() { must(t, db.Close()) }()
	for i := range limit + 1 {
		// A commit would put the ledger's key in every table, and a read would then hold them all open.
		key := fmt.Appendf(nil, "a%03d", i)
		must(t, db.Pebble.Set(key, nil, pebble.NoSync))
		must(t, db.Pebble.Flush())
		if _, found, err := db.Get(db.Pebble, key); !found || err != nil {
			t.Fatalf("table %d: found is %v, with %v", i, found, err)
		}
	}
}
