//go:build !linux

package pebbledb

import "github.com/cockroachdb/pebble/v2/vfs"

// dropFromPageCache does nothing, since only Linux takes that advice.
func dropFromPageCache(vfs.File, int64) {}
