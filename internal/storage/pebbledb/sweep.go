package pebbledb

import (
	"bytes"
	"context"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// minReclaimBytes is the least that a compaction must free.
	minReclaimBytes = 256 << 10
	// spareBytes is what a compaction must leave free on the disk, for the writes that come meanwhile.
	spareBytes = 32 << 20
)

// keyRange is the keys from lower, and below upper.
type keyRange struct{ lower, upper []byte }

func rangeOf(table pebble.SSTableInfo) keyRange {
	return keyRange{table.Smallest.UserKey, append(slices.Clip(table.Largest.UserKey), 0)}
}

func (r keyRange) overlaps(other keyRange) bool {
	return bytes.Compare(r.lower, other.upper) < 0 && bytes.Compare(other.lower, r.upper) < 0
}

// covering returns the least range that holds both.
func (r keyRange) covering(other keyRange) keyRange {
	return keyRange{lesser(r.lower, other.lower), greater(r.upper, other.upper)}
}

// shared returns the keys that are in both ranges, which must overlap.
func (r keyRange) shared(other keyRange) keyRange {
	return keyRange{greater(r.lower, other.lower), lesser(r.upper, other.upper)}
}

func lesser(a, b []byte) []byte  { return slices.MinFunc([][]byte{a, b}, bytes.Compare) }
func greater(a, b []byte) []byte { return slices.MaxFunc([][]byte{a, b}, bytes.Compare) }

// joined makes one range of those that touch, as a dropped space's shards do.
func joined(ranges []keyRange) (all []keyRange) {
	slices.SortFunc(ranges, func(a, b keyRange) int { return bytes.Compare(a.lower, b.lower) })
	for _, next := range ranges {
		if last := len(all) - 1; last < 0 || bytes.Compare(next.lower, all[last].upper) > 0 {
			all = append(all, next)
		} else {
			all[last] = all[last].covering(next)
		}
	}
	return all
}

// sweep is one round of compactions, over what had been deleted and flushed when it began.
type sweep struct {
	db      *DB
	deleted []keyRange
	garbage Garbage
	pace    pace
	// left is the garbage that the round has passed over.
	left Garbage
	// freed is set once a compaction has run, and cramped once the disk has been too full for one.
	freed, cramped bool
}

func (s *sweep) run(ctx context.Context) error {
	s.deleted = joined(s.deleted)
	s.garbage.sort()
	for _, keys := range s.deleted {
		if err := s.compactDeleted(ctx, keys); err != nil {
			return err
		}
	}
	if s.garbage.bytes == 0 {
		return nil
	}
	levels, err := s.db.Pebble.SSTables()
	if err != nil {
		return err
	}
	for _, piece := range pieces(levels) {
		if err := s.compactPiece(ctx, piece); err != nil {
			return err
		}
	}
	return nil
}

// compactDeleted frees a range that was deleted whole. All that is rewritten is the rest of the tables that it lies in.
func (s *sweep) compactDeleted(ctx context.Context, keys keyRange) error {
	dead, err := s.db.Pebble.EstimateDiskUsage(keys.lower, keys.upper)
	if err != nil || dead < minReclaimBytes {
		return err
	}
	levels, err := s.db.Pebble.SSTables(pebble.WithKeyRangeFilter(keys.lower, keys.upper))
	if err != nil {
		return err
	}
	done := false
	if sizeOf(slices.Concat(levels...)) <= uint64(s.pace)*dead {
		done, err = s.compact(ctx, keys)
	}
	if !done {
		s.left.Add(keys.lower, dead)
	}
	return err
}

func (s *sweep) compactPiece(ctx context.Context, piece keyRange) error {
	garbage := s.garbage.within(piece)
	if garbage.bytes == 0 {
		return nil
	}
	stored, err := s.db.Pebble.EstimateDiskUsage(piece.lower, piece.upper)
	// Where the tables hold next to nothing, the garbage never got beyond a memtable.
	if err != nil || stored < minReclaimBytes {
		return err
	}
	done := false
	if garbage.bytes >= minReclaimBytes && stored <= uint64(s.pace)*garbage.bytes {
		done, err = s.compact(ctx, piece)
	}
	if !done {
		s.left.absorb(garbage)
	}
	return err
}

// pieces divides all keys at the tables of the lowest level, which are the least that a compaction can rewrite.
// Piece by piece, a sweep leaves alone what has no garbage, and needs little free space at a time.
func pieces(levels [][]pebble.SSTableInfo) []keyRange {
	// No key starts with the byte 255.
	all := []keyRange{{lower: []byte{}, upper: []byte{255}}}
	for i, table := range levels[len(levels)-1] {
		if last := &all[len(all)-1]; i > 0 && bytes.Compare(last.lower, table.Smallest.UserKey) < 0 {
			next := keyRange{table.Smallest.UserKey, last.upper}
			last.upper = next.lower
			all = append(all, next)
		}
	}
	return all
}

// compact compacts keys down to the lowest level, unless that might fill the disk, which would stop the node.
func (s *sweep) compact(ctx context.Context, keys keyRange) (done bool, _ error) {
	fits, err := s.fits(keys)
	if err != nil {
		return false, err
	}
	if !fits {
		s.cramped = true
		return false, nil
	}
	s.freed = true
	return true, s.db.Pebble.Compact(ctx, keys.lower, keys.upper, false)
}

// fits reports whether the disk has room to compact keys. Pebble does that in one step for each level, and removes
// a step's old tables only once it has written all the new ones.
func (s *sweep) fits(keys keyRange) (bool, error) {
	disk, known := DiskUsage(s.db.fs, s.db.dir)
	if !known {
		return true, nil
	}
	room := disk.AvailBytes - min(disk.AvailBytes/2, spareBytes)
	levels, err := s.db.Pebble.SSTables()
	if err != nil {
		return false, err
	}
	for level := range len(levels) - 1 {
		tables, hull := inputs(levels, level, keys)
		if sizeOf(tables) <= room {
			continue
		}
		live, err := s.liveShare(hull)
		if err != nil || live*float64(sizeOf(tables)) > float64(room) {
			return false, err
		}
	}
	return true, nil
}

// inputs returns the tables that Pebble rewrites to move keys down from a level, and a range that holds them all.
func inputs(levels [][]pebble.SSTableInfo, level int, keys keyRange) (tables []pebble.SSTableInfo, hull keyRange) {
	tables, hull = overlapping(levels[level], keys)
	// The tables of level 0 overlap one another, and each takes along those that it overlaps.
	for count := 0; level == 0 && len(tables) > count; {
		count = len(tables)
		tables, hull = overlapping(levels[0], hull)
	}
	for _, lower := range levels[level+1:] {
		if len(tables) > 0 && len(lower) > 0 {
			beneath, wider := overlapping(lower, hull)
			return append(tables, beneath...), hull.covering(wider)
		}
	}
	return tables, hull
}

// overlapping returns the tables that overlap keys and, if there are any, the least range that holds them.
func overlapping(level []pebble.SSTableInfo, keys keyRange) (tables []pebble.SSTableInfo, hull keyRange) {
	hull = keys
	for _, table := range level {
		if own := rangeOf(table); own.overlaps(keys) {
			if len(tables) == 0 {
				hull = own
			}
			tables, hull = append(tables, table), hull.covering(own)
		}
	}
	return tables, hull
}

func sizeOf(tables []pebble.SSTableInfo) (size uint64) {
	for _, table := range tables {
		size += table.Size
	}
	return size
}

// liveShare estimates what part of the tables in keys would be left by a compaction.
func (s *sweep) liveShare(keys keyRange) (float64, error) {
	levels, err := s.db.Pebble.SSTables(pebble.WithKeyRangeFilter(keys.lower, keys.upper), pebble.WithProperties())
	if err != nil {
		return 0, err
	}
	var stored, raw uint64 = 1, 1
	for _, table := range slices.Concat(levels...) {
		stored, raw = stored+table.Size, raw+table.Properties.RawKeySize+table.Properties.RawValueSize
	}
	dead := float64(s.garbage.within(keys).bytes) / float64(raw)
	for _, deleted := range s.deleted {
		if deleted.overlaps(keys) {
			part := deleted.shared(keys)
			size, err := s.db.Pebble.EstimateDiskUsage(part.lower, part.upper)
			if err != nil {
				return 0, err
			}
			dead += float64(size) / float64(stored)
		}
	}
	return max(0, 1-dead), nil
}

// inherited returns the garbage that the tables' own deletions point to, by Pebble's estimate. It is all that a DB
// knows of what was deleted before it was opened, and it tells only in which tables' ranges that lies.
func (db *DB) inherited() (garbage Garbage, _ error) {
	levels, err := db.Pebble.SSTables()
	if err != nil {
		return garbage, err
	}
	all := pieces(levels)
	for _, table := range slices.Concat(levels...) {
		dead := table.TableStats.PointDeletionsBytesEstimate + table.TableStats.RangeDeletionsBytesEstimate
		if dead < pileBytes {
			continue
		}
		garbage.absorb(spread(dead, rangeOf(table), all))
	}
	return garbage, nil
}

// Replaced returns the garbage that there will be once new contents have replaced all in [lower, upper).
func (db *DB) Replaced(lower, upper []byte) (Garbage, error) {
	dead, err := db.Pebble.EstimateDiskUsage(lower, upper)
	if err != nil || dead < minReclaimBytes {
		return Garbage{}, db.Check(err)
	}
	levels, err := db.Pebble.SSTables()
	if err != nil {
		return Garbage{}, db.Check(err)
	}
	return spread(dead, keyRange{lower, upper}, pieces(levels)), nil
}

// spread shares dead bytes evenly among the pieces that overlap keys.
func spread(dead uint64, keys keyRange, all []keyRange) (garbage Garbage) {
	beneath := slices.DeleteFunc(slices.Clone(all), func(piece keyRange) bool { return !piece.overlaps(keys) })
	for _, piece := range beneath {
		garbage.piles = append(garbage.piles, pile{piece.shared(keys).lower, dead / uint64(len(beneath))})
	}
	garbage.bytes = dead
	return garbage
}
