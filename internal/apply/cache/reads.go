package cache

import "github.com/shardd/shardd/internal/base"

// Reads is the read cache. It holds what queries have read from the state DB since the shard last wrote to it.
// It lies beneath the write-back layers, which hide every key on which the DB is out of date, so it stays valid
// until one of those is dropped. A nil *Reads remembers nothing, and the zero value has no room.
type Reads struct {
	// keys holds parts of stored keys. A field with a nil value is known to be unset.
	keys table
	// The cache takes nothing more once bytes has reached room.
	bytes, room int
}

// Field returns what is known of a stored field, and whether anything is.
func (r *Reads) Field(key []byte, name string) (Field, bool) {
	if r != nil {
		if k := r.keys.Find(key); k != nil {
			return k.Fields.Get(name)
		}
	}
	return Field{}, false
}

// Revision returns a key's stored revision, and whether that is known.
func (r *Reads) Revision(key []byte) (base.Revision, bool) {
	if r != nil {
		if k := r.keys.Find(key); k != nil {
			return k.Revision, k.revisionRead
		}
	}
	return 0, false
}

// KeepField remembers a field that was read from the state DB, if there is room.
func (r *Reads) KeepField(key []byte, f Field) {
	if k := r.admit(key); k != nil {
		r.bytes += k.Fields.Put(f)
	}
}

// KeepRevision remembers a revision that was read from the state DB, if there is room.
func (r *Reads) KeepRevision(key []byte, revision base.Revision) {
	if k := r.admit(key); k != nil {
		k.Revision, k.revisionRead = revision, true
	}
}

func (r *Reads) admit(key []byte) *Change {
	if r == nil || r.bytes >= r.room {
		return nil
	}
	k, made := r.keys.ensure(key)
	if made {
		r.bytes += changeOverhead + len(key)
	}
	return k
}

// Grow lets the cache take about that many more bytes.
func (r *Reads) Grow(bytes int) { r.room = r.bytes + bytes }

// Bytes is about the memory that the cache holds.
func (r *Reads) Bytes() int { return r.bytes }
