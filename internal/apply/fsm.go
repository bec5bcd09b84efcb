package apply

import (
	"errors"
	"fmt"
	"io"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// fsm holds a shard's instance of a machine that keeps its own state in memory. The instance is only a cache. The
// durable state is an image that the instance wrote, and a journal of the commands since then. Both are stored as
// fields of one key.
type fsm struct {
	// instance is nil until a call needs it, and is set to nil again when a failed call may have left it half
	// changed.
	instance definition.Instance
	// home is the key that holds the image and the journal, and is nil until the shard's first command. That
	// command's key is used, since in a hashed space no other key is known to belong to the shard.
	home                     []byte
	imageBytes, journalBytes int
	// retryBytes is how long the journal must be before a Snapshot that failed is tried again.
	retryBytes int
}

// Unusable is an error that says why a replica cannot make its FSM's instance. It is not a storage fault: the
// replica parks, with its state as it was.
type Unusable string

func (u Unusable) Error() string { return string(u) }

// Instance implements definition.Holder.
func (t *tx) Instance() definition.Instance {
	t.touched = true
	return t.shard.fsm.instance
}

// journal is called after a call that reached the instance. A command that returned a result or an error is added
// to the journal. Any other command may be half done, and so may a query that panicked, so the instance is then
// dropped.
//
// After such a drop, the entry's remaining calls are told to try again. Every replica tells the same ones, so a new
// instance is made only between entries, where a replica can park if that fails.
func (t *tx) journal(op *definition.Operation, argument []byte, result wire.Result) {
	s, stands := t.shard, result.Status == wire.OK || result.Status == wire.Failed
	t.touched = false
	switch {
	case result.Status == wire.Panicked || !stands && !op.Query:
		s.Evict()
		t.evicted = true
	case !op.Query:
		if s.fsm.home == nil {
			s.fsm.home = append([]byte{}, t.key...)
		}
		s.meta.Revision++
		row := cache.Field{Name: statedb.JournalField(s.meta.Revision), Value: wire.JournalRow{
			Time: s.meta.Time, Result: hashOf(result), Version: s.meta.Version, Build: s.machine.Version(),
			Operation: []byte(op.Name), Key: t.key, Argument: argument,
		}.Encode()}
		s.dirty.Absorb(s.fsm.home, &cache.Change{Revision: s.meta.Revision, Fields: cache.OneField(row)})
		s.fsm.journalBytes += row.Size()
	}
}

// hashOf returns the hash of a result that the journal keeps, to check a replay against.
func hashOf(result wire.Result) uint64 {
	return uint64(Digest(hashValue(result)).with(uint64(result.Status)))
}

// Evict drops an FSM's instance. The next call makes another from what is stored.
func (s *Shard) Evict() { s.fsm.instance = nil }

// revive makes sure that an FSM has its instance. An error is Unusable, or a storage fault.
func (s *Shard) revive(db *statedb.DB) error {
	if s.machine == nil || !s.machine.FSM() || s.fsm.instance != nil {
		return nil
	}
	homes, err := s.firstPositions(db, 2)
	if err != nil {
		return err
	}
	if len(homes) > 1 {
		return s.foreign()
	}
	r := revival{Shard: New(s.meta, s.machine)}
	if err := guard(func() error { r.fsm.instance = s.machine.NewInstance(); return nil }); err != nil {
		return s.unusable("cannot make an empty state: %v; restart the node with a mended build", err)
	}
	if len(homes) == 1 {
		r.fsm.home = append([]byte{}, s.meta.Space.Key(homes[0])...)
		stored, err := db.Journal(statedb.Key{Space: s.meta.Space.ID, Position: homes[0]})
		if err != nil {
			return err
		}
		err = r.run(stored, s.saving.Find(r.fsm.home), s.dirty.Find(r.fsm.home))
		if fault := stored.Close(); fault != nil {
			return fault // This counts, whatever the FSM made of an image that ended early.
		} else if err != nil {
			return err
		}
	}
	r.fsm.retryBytes = s.fsm.retryBytes
	s.fsm = r.fsm
	return nil
}

func (s *Shard) unusable(format string, args ...any) error {
	return Unusable(fmt.Sprintf("FSM %q ", s.machine.Name()) + fmt.Sprintf(format, args...))
}

func (s *Shard) foreign() error {
	return s.unusable("finds data in its shard that is not one FSM's")
}

// revival rebuilds an instance from the image and the journal. It uses a scratch Shard, whose time, version and
// revision are set to those of each command as it is replayed.
type revival struct {
	*Shard
	// reached is the revision of the last command that the instance has had.
	reached base.Revision
}

// run restores the stored image and replays the stored journal. It then replays the rows in the write-back layer,
// some of which may have been stored already.
func (r *revival) run(stored *statedb.Journal, unsaved ...*cache.Change) error {
	r.reached = stored.AsOf
	if stored.AsOf != 0 {
		if err := guard(func() error { return r.fsm.instance.Restore(struct{ io.Reader }{stored}) }); err != nil {
			return r.unusable("failed in Restore: %v; restart the node with a build that can read what Snapshot wrote", err)
		}
	}
	for name, row := range stored.Rows {
		if err := r.replay(cache.Field{Name: name, Value: row}); err != nil {
			return err
		}
	}
	r.fsm.imageBytes = stored.ImageBytes
	for _, c := range unsaved {
		if c == nil {
			continue
		}
		for f := range c.Fields.All() {
			if err := r.replay(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *revival) replay(f cache.Field) error {
	revision := statedb.JournalRevision(f.Name)
	row, err := wire.DecodeJournalRow(f.Value)
	op := r.machine.Operation(row.Operation)
	switch {
	case revision == 0 || err != nil || op == nil:
		return r.foreign()
	case revision <= r.reached:
		return nil // The stored journal already had this row.
	}
	r.reached, r.fsm.journalBytes = revision, r.fsm.journalBytes+f.Size()
	r.meta.Time, r.meta.Version, r.meta.Revision = row.Time, row.Version, revision-1
	switch result := (&tx{shard: r.Shard, key: row.Key}).call(op, row.Argument); {
	case result.Status != wire.OK && result.Status != wire.Failed:
		return r.unusable("cannot apply the command of revision %d, on key %.64q, a second time: %.256q; restart the node with a mended build",
			revision, row.Key, result.Value)
	case row.Build == r.machine.Version() && hashOf(result) != row.Result:
		return r.unusable("gave another result for the command of revision %d, on key %.64q, when it was applied a second time: "+
			"Apply is not deterministic, or Snapshot and Restore lose something; mend the build; if the result is to change, "+
			"raise its machine.Version, and then run \"shardctl rebuild %d --from NODE\" so that all replicas have one state",
			revision, row.Key, r.meta.Group)
	}
	return nil
}

// JournalLimit says when a replica compacts an FSM's journal: once it is longer than both MinBytes and the last
// image. A margin that differs among replicas keeps them from all pausing at once.
type JournalLimit struct {
	MinBytes int
	Replica  base.ReplicaID
}

func (l JournalLimit) passed(f *fsm) bool {
	limit := max(l.MinBytes, f.imageBytes)
	return f.journalBytes > max(limit+limit/16*int(l.Replica%8), f.retryBytes)
}

// Compact has an FSM write a new image if its journal is past the limit, and returns nil otherwise. The
// compaction is to be installed after the shard's next checkpoint. An error loses nothing, since the
// journal only goes on growing. If no instance can be made, the next call finds that out too.
func (s *Shard) Compact(db *statedb.DB, limit JournalLimit, begin func(statedb.Key, base.Revision) *statedb.Compaction) (*statedb.Compaction, error) {
	f := &s.fsm
	if !limit.passed(f) {
		return nil, nil
	}
	if err := s.revive(db); err != nil {
		return nil, err
	}
	c := begin(statedb.Key{Space: s.meta.Space.ID, Position: s.meta.Space.Position(string(f.home))}, s.meta.Revision)
	err := guard(func() error { return f.instance.Snapshot(struct{ io.Writer }{c}) })
	if errors.Is(err, errPanicked) {
		s.Evict()
	}
	if err == nil {
		err = c.Finish()
	}
	if err != nil {
		f.retryBytes = 2 * f.journalBytes
		return nil, errors.Join(fmt.Errorf("FSM %q failed in Snapshot: %w", s.machine.Name(), err), c.Discard())
	}
	f.imageBytes, f.journalBytes, f.retryBytes = c.ImageBytes, 0, 0
	return c, nil
}

var errPanicked = errors.New("it panicked")

// guard runs a user's code, and turns a panic into an error. It keeps only the text of a returned error, since that
// error's methods are the user's code too and could panic later.
func guard(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %.256q", errPanicked, fmt.Sprint(cause))
		}
	}()
	if failed := run(); failed != nil {
		return fmt.Errorf("%.256q", failed.Error())
	}
	return nil
}
