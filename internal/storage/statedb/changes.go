package statedb

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Change is one row of the change feed. It goes wherever its position goes.
type Change struct {
	// Bucket is a time by which the change was made. All of a span's changes in one bucket are deleted together.
	Bucket   base.Time
	Position base.Position
	// Revision is the shard's.
	Revision base.Revision
	// Packed is a wire.Change.
	Packed []byte
}

const revisionBytes = 8

// AppendName packs all of c but Packed, in a form that sorts by bucket, position and revision.
func (c Change) AppendName(dst []byte) []byte {
	dst = append(appendPosition(binary.BigEndian.AppendUint64(dst, uint64(c.Bucket)), c.Position), 0, markField)
	return binary.BigEndian.AppendUint64(dst, uint64(c.Revision))
}

// UnpackChange is the inverse of AppendName. The change's Packed aliases value.
func UnpackChange(name, value []byte) (Change, bool) {
	mark := len(name) - revisionBytes - markBytes
	if mark < timeBytes || name[mark] != 0 || name[mark+1] != markField || !escaped(string(name[timeBytes:mark])) {
		return Change{}, false
	}
	return Change{
		Bucket: base.Time(binary.BigEndian.Uint64(name)), Position: unescape(string(name[timeBytes:mark])),
		Revision: base.Revision(binary.BigEndian.Uint64(name[mark+markBytes:])), Packed: value,
	}, true
}

func (c Change) appendKey(dst []byte, space base.SpaceID) []byte {
	return c.AppendName(appendID(dst, changePrefix, space))
}

func decodeChange(key, value []byte) (Change, error) {
	c, ok := UnpackChange(key[min(idKeyBytes, len(key)):], value)
	if !ok {
		return c, malformed(key)
	}
	return c, nil
}

// changeBounds returns the changes of span in one bucket.
func changeBounds(space base.SpaceID, bucket base.Time, span base.Span) bounds {
	prefix := slices.Clip(binary.BigEndian.AppendUint64(appendID(nil, changePrefix, space), uint64(bucket)))
	if span.End == "" {
		return bounds{appendPosition(prefix, span.Start), prefixBounds(prefix).upper}
	}
	return bounds{appendPosition(prefix, span.Start), appendPosition(prefix, max(span.Start, span.End))}
}

// BucketsOf lists, in order, the buckets in which a shard in that state has changes.
func BucketsOf(state *pb.ShardState) (buckets []base.Time) {
	ledger := state.GetChanges()
	for _, era := range ledger.GetEras() {
		for _, mark := range era.GetMarks() {
			buckets = append(buckets, base.Time(mark.GetBucket()))
		}
	}
	if open := ledger.GetOpen(); open.GetRevision() != 0 {
		buckets = append(buckets, base.Time(open.GetBucket()))
	}
	slices.Sort(buckets)
	return slices.Compact(buckets)
}

// storedBuckets lists, in order, the buckets in which the DB has changes of span.
func (db *DB) storedBuckets(space base.SpaceID, span base.Span) (buckets []base.Time, _ error) {
	err := db.read(prefixBounds(appendID(nil, changePrefix, space)), func(it *pebble.Iterator) error {
		for more := it.First(); more; {
			c, err := decodeChange(it.Key(), nil)
			switch {
			case err != nil:
				return err
			case span.Contains(c.Position):
				buckets = append(buckets, c.Bucket)
				c.Bucket++
			case c.Position > span.Start:
				c.Bucket++
			}
			more = it.SeekGE(changeBounds(space, c.Bucket, span).lower)
		}
		return nil
	})
	return buckets, err
}

// spaceBucket is one bucket of one space.
type spaceBucket struct {
	space  base.SpaceID
	bucket base.Time
}

// PutChange writes a change.
func (b *Batch) PutChange(space base.SpaceID, c Change) {
	if in := (spaceBucket{space, c.Bucket}); len(b.buckets) == 0 || b.buckets[len(b.buckets)-1] != in {
		b.buckets = append(b.buckets, in)
	}
	b.key = c.appendKey(b.key[:0], space)
	b.note(b.batch.Set(b.key, c.Packed, nil))
}

// DeleteBucket deletes the changes of span in one bucket.
func (b *Batch) DeleteBucket(space base.SpaceID, bucket base.Time, span base.Span) {
	b.remove(changeBounds(space, bucket, span))
}

// DeleteChanges deletes all the changes of span, those in the batch too.
func (b *Batch) DeleteChanges(space base.SpaceID, span base.Span) {
	buckets, err := b.db.storedBuckets(space, span)
	b.note(err)
	for _, written := range b.buckets {
		if written.space == space {
			buckets = append(buckets, written.bucket)
		}
	}
	slices.Sort(buckets)
	for _, bucket := range slices.Compact(buckets) {
		b.DeleteBucket(space, bucket, span)
	}
}

// ChangeWindow is the changes of a span in one bucket, with revisions above After and up to Through.
type ChangeWindow struct {
	Bucket         base.Time
	Span           base.Span
	After, Through base.Revision
}

// Changes passes visit the changes in w, by position and then by revision, until it returns false. So that visit can
// bound the work, it also gets some of the span's other changes in the bucket, a few for each key, which have no Packed.
func (db *DB) Changes(space base.SpaceID, w ChangeWindow, visit func(Change) bool) error {
	return db.read(changeBounds(space, w.Bucket, w.Span), func(it *pebble.Iterator) error {
		var last base.Position
		steps := 0
		for more := it.First(); more; {
			c, err := decodeChange(it.Key(), nil)
			if c.Revision > w.After && c.Revision <= w.Through {
				c.Packed = it.Value()
			}
			if err != nil || !visit(c) {
				return err
			}
			if c.Packed != nil || c.Position != last {
				last, steps = c.Position, 0
			}
			steps++
			switch {
			case steps <= stepsBeforeSeek:
				more = it.Next()
			case c.Revision <= w.After:
				c.Revision = w.After + 1
				more = it.SeekGE(c.appendKey(nil, space))
			default:
				c.Revision = math.MaxUint64
				more = it.SeekGE(append(c.appendKey(nil, space), 0))
			}
		}
		return nil
	})
}
