package apply

import "github.com/shardd/shardd/internal/base"

// readCache is what queries have read from the state DB since the shard last wrote to it. It lies beneath the
// write-back layer, which hides every key on which the DB is out of date, so it stays valid until that layer
// is dropped. A nil readCache remembers nothing.
type readCache struct {
	// keys holds parts of stored keys. A field with a nil value is known to be unset.
	keys table
	// The cache takes nothing more once bytes has reached room.
	bytes, room int
}

func (r *readCache) field(key []byte, name string) (field, bool) {
	if r != nil {
		if k := r.keys.find(key); k != nil {
			return k.fields.get(name)
		}
	}
	return field{}, false
}

func (r *readCache) revision(key []byte) (base.Revision, bool) {
	if r != nil {
		if k := r.keys.find(key); k != nil {
			return k.revision, k.revisionRead
		}
	}
	return 0, false
}

func (r *readCache) keepField(key []byte, f field) {
	if k := r.admit(key); k != nil {
		r.bytes += k.fields.put(f)
	}
}

func (r *readCache) keepRevision(key []byte, revision base.Revision) {
	if k := r.admit(key); k != nil {
		k.revision, k.revisionRead = revision, true
	}
}

func (r *readCache) admit(key []byte) *change {
	if r == nil || r.bytes >= r.room {
		return nil
	}
	k, made := r.keys.ensure(key)
	if made {
		r.bytes += changeOverhead + len(key)
	}
	return k
}

// GrowReadCache lets queries keep about that many more bytes of what they read.
func (s *Shard) GrowReadCache(bytes int) { s.cache.room = s.cache.bytes + bytes }

// ReadCacheBytes is about the memory that DropReadCache would free.
func (s *Shard) ReadCacheBytes() int { return s.cache.bytes }

// DropReadCache drops what queries have kept.
func (s *Shard) DropReadCache() { s.cache = readCache{} }
