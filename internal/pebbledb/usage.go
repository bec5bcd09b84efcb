package pebbledb

// Usage is what a DB takes of its disk, in bytes.
type Usage struct {
	Files uint64
	// CompactionDebt estimates what must still be rewritten. If it keeps growing, writes will stall.
	CompactionDebt uint64
}

// Usage may wait for a write to the disk.
func (db *DB) Usage() Usage {
	metrics := db.Pebble.Metrics()
	return Usage{metrics.DiskSpaceUsage(), metrics.Compact.EstimatedDebt}
}
