package apply

import "github.com/shardd/shardd/internal/apply/cache"

// GrowReadCache lets queries keep about that many more bytes of what they read.
func (s *Shard) GrowReadCache(bytes int) { s.reads.Grow(bytes) }

// ReadCacheBytes is about the memory that DropReadCache would free.
func (s *Shard) ReadCacheBytes() int { return s.reads.Bytes() }

// DropReadCache drops what queries have kept.
func (s *Shard) DropReadCache() { s.reads = cache.Reads{} }
