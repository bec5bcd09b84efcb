package pebbledb

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestZerosGoAheadOfALightLoadAlone(t *testing.T) {
	file, err := vfs.NewMem().Create("wal", vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	wal := &zeroedFile{File: file, step: zeroingStep}
	for _, load := range []struct {
		syncBytes int
		zeros     bool
	}{{300, true}, {8 << 10, false}, {300, true}} {
		for range 100 {
			_, err := wal.Write(make([]byte, load.syncBytes))
			if err := errors.Join(err, wal.SyncData()); err != nil {
				t.Fatal(err)
			}
		}
		if got := wal.length >= wal.offset; got != load.zeros {
			t.Errorf("with %d bytes to a sync, zeros are ahead: %v", load.syncBytes, got)
		}
	}
}
