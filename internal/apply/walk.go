package apply

import (
	"errors"

	"github.com/shardd/shardd/internal/apply/cache"
)

// walk yields the fields in w as the running call sees them. yield may write.
func (t *tx) walk(w cache.Window, yield func(string, []byte) bool) { t.walkUnder(&t.writes, w, yield) }

// walkUnder is walk with own in place of the running call's writes. own may be nil.
func (t *tx) walkUnder(own *cache.Change, w cache.Window, yield func(string, []byte) bool) {
	var pending *cache.Change
	if t.evaluation != nil {
		pending = t.shard.pending.keys.Find(t.key)
	}
	fields := cache.WalkFields(t.db, t.key, t.stored(), w, &t.shard.dirty, &t.shard.saving, own, t.intent.written(), pending)
	defer func() { t.fault = errors.Join(t.fault, fields.Close()) }()
	fields.All(yield)
}

// hasFields reports whether the command's writes leave its key with any field.
func (t *tx) hasFields() (has bool) {
	for f := range t.writes.Fields.All() {
		if f.Value != nil {
			return true
		}
	}
	t.walk(cache.Window{}, func(string, []byte) bool {
		has = true
		return false
	})
	return has
}
