package apply

import "github.com/shardd/shardd/internal/apply/cache"

// GrowReadCache lets queries keep about that many more bytes of what they read.
func (s *Shard) GrowReadCache(bytes int) { s.reads.Grow(bytes) }

// ReadCacheBytes is about the memory that DropReadCache and DropGaps would free.
func (s *Shard) ReadCacheBytes() int {
	return s.reads.Bytes() + s.dirty.GapBytes() + s.tail.CachedBytes()
}

// DropReadCache drops what queries have kept, and the stored changes that were kept for readers of the feed.
func (s *Shard) DropReadCache() {
	s.reads = cache.Reads{}
	s.tail.DropCached()
}

// DropGaps forgets where walks and scans have found only deleted rows and keys. The next ones find that out again.
func (s *Shard) DropGaps() { s.dirty.DropGaps() }
