package apply

import (
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// waited turns a handler's Wait into what its client needs: the revision that the handler saw, and how long to
// wait. The caller checks t.fault.
func (t *tx) waited(until base.Time) wire.Result {
	wait := wire.MaxWait
	if now := max(t.meta().Time, t.clock); until != 0 && until < now.Add(wait) {
		wait = time.Duration(max(until, now)-now) * time.Microsecond
	}
	seen, err := t.revision()
	t.fault = errors.Join(t.fault, err)
	return wire.Waited(seen, wait)
}

// Watched is the result of Watch.
type Watched uint8

const (
	// NotOwned means that the key is another shard's.
	NotOwned Watched = iota
	// Changed means that the key's revision already differs from the one that was seen.
	Changed
	// Held means that the shard now watches the key, and will report its next change in an Outcome.
	Held
)

// Watch asks to be told when a key's revision differs from the one that a handler saw. Watches are not part of the
// replicated state. An error is a storage fault.
func (s *Shard) Watch(db *statedb.DB, key []byte, seen base.Revision) (Watched, error) {
	t := &tx{shard: s, db: db}
	if !t.begin(key) {
		return NotOwned, nil
	}
	revision, err := t.revision()
	if err != nil {
		return NotOwned, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	if revision != seen {
		return Changed, nil
	}
	if s.watched == nil {
		s.watched = map[string]struct{}{}
	}
	s.watched[string(key)] = struct{}{}
	return Held, nil
}

// Unwatch undoes Watch.
func (s *Shard) Unwatch(key string) {
	delete(s.watched, key)
	if len(s.watched) == 0 {
		s.watched = nil
	}
}

// noticeChange is called after a write to the key. If the key is watched, it reports the change and ends the watch.
func (t *tx) noticeChange() {
	if _, watched := t.shard.watched[string(t.key)]; watched {
		t.changed = append(t.changed, string(t.key))
		t.shard.Unwatch(string(t.key))
	}
}
