package changes

import (
	"math/bits"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// Setting says for how long a space keeps its changes.
type Setting struct {
	// Keep is zero if it keeps none.
	Keep time.Duration
	// Serial rises with each setting, so that one which comes late has no effect.
	Serial  uint64
	History wire.History
}

// SettingOf returns the zero Setting for nil.
func SettingOf(p *pb.Keeping) Setting {
	return Setting{time.Duration(p.GetKeepUs()) * time.Microsecond, p.GetSerial(), wire.History(p.GetHistory())}
}

// Keeping is the inverse of SettingOf.
func (s Setting) Keeping() *pb.Keeping {
	if s.Serial == 0 {
		return nil
	}
	return &pb.Keeping{KeepUs: s.Keep.Microseconds(), Serial: s.Serial, History: uint64(s.History)}
}

// Keeps reports whether changes are kept.
func (s Setting) Keeps() bool { return s.Keep > 0 }

// These decide what replicas store, so they change only with the cluster version.
const (
	// A bucket lasts for at most a bucketsKept'th of Keep, and for at most maxBucket microseconds, which is 72 minutes.
	bucketsKept = 32
	maxBucket   = 1 << 32
	// maxGrace bounds grace.
	maxGrace = 10 * time.Minute
)

// bucketOf returns the end of the bucket that holds now. A bucket's length is a power of two, so that the shards of a
// space use the same few buckets, whatever settings they have had.
func (s Setting) bucketOf(now base.Time) base.Time {
	length := base.Time(min(1<<bits.Len64(uint64(s.Keep.Microseconds()/bucketsKept/2)), maxBucket))
	return now - now%length + length
}

// grace is how long a bucket stays after Keep has passed, for those who had begun to read it.
func (s Setting) grace() time.Duration { return min(s.Keep/8, maxGrace) }

// HoldFor is the longest that a leader holds a reader's ask. The answer moves a reader of few keys past the changes of
// others, long before those expire.
func (s Setting) HoldFor() time.Duration { return min(s.Keep/4, wire.MaxWait) }
