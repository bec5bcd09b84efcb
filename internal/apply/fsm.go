package apply

import (
	"errors"
	"fmt"
	"io"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// fsm is a shard's instance of a machine that keeps its own state. The instance is only a cache. The
// state is an image and a journal of the commands since, which are fields of one key.
type fsm struct {
	// instance is nil until a call needs it, and again once it cannot be trusted.
	instance definition.Instance
	// home is the key with those fields: that of the shard's first command, since a span of hashes has
	// no key that is known to be in it. It is nil until then.
	home                     []byte
	imageBytes, journalBytes int
	// retryBytes is how long the journal must be before a Snapshot that failed is tried again.
	retryBytes int
}

// Unusable is why a replica cannot make its FSM's instance. It is no storage fault: the replica parks,
// with its state as it was.
type Unusable string

func (u Unusable) Error() string { return string(u) }

// Instance implements definition.Holder.
func (t *tx) Instance() definition.Instance {
	t.touched = true
	return t.shard.fsm.instance
}

// journal follows a call that reached the instance. A command that stands is added to the journal. One
// that does not may be half done, and so may a query that panicked, so the instance is dropped.
//
// The calls after it in the entry are put off. Every replica puts off the same ones, and a new
// instance is thus only made between entries, where a replica can park.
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
		row := field{statedb.JournalField(s.meta.Revision), wire.JournalRow{
			Time: s.meta.Time, Result: hashOf(result), Version: s.meta.Version, Build: s.machine.Version(),
			Operation: []byte(op.Name), Key: t.key, Argument: argument,
		}.Encode()}
		s.dirty.absorb(s.fsm.home, &change{revision: s.meta.Revision, fields: fields{few: []field{row}}})
		s.fsm.journalBytes += row.size()
	}
}

// hashOf is what the journal keeps of a result.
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
	homes, _, err := s.positions(db, s.meta.Span)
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
		err = r.run(stored, s.saving.keys.find(r.fsm.home), s.dirty.keys.find(r.fsm.home))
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

// revival is an instance on its way to a shard's state, in a shard of its own that goes through the
// times, versions and revisions of the journal.
type revival struct {
	*Shard
	// reached is the revision of the last command that the instance has had.
	reached base.Revision
}

// run takes the instance through what is stored, and then through the changes that may not be yet.
func (r *revival) run(stored *statedb.Journal, unsaved ...*change) error {
	r.reached = stored.AsOf
	if stored.AsOf != 0 {
		if err := guard(func() error { return r.fsm.instance.Restore(struct{ io.Reader }{stored}) }); err != nil {
			return r.unusable("failed in Restore: %v; restart the node with a build that can read what Snapshot wrote", err)
		}
	}
	for name, row := range stored.Rows {
		if err := r.replay(field{name, row}); err != nil {
			return err
		}
	}
	r.fsm.imageBytes = stored.ImageBytes
	for _, c := range unsaved {
		if c == nil {
			continue
		}
		for f := range c.fields.all() {
			if err := r.replay(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *revival) replay(f field) error {
	revision := statedb.JournalRevision(f.name)
	row, err := wire.DecodeJournalRow(f.value)
	op := r.machine.Operation(row.Operation)
	switch {
	case revision == 0 || err != nil || op == nil:
		return r.foreign()
	case revision <= r.reached:
		return nil // The stored journal already had this row.
	}
	r.reached, r.fsm.journalBytes = revision, r.fsm.journalBytes+f.size()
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

// JournalLimit is when a replica compacts an FSM's journal: once it is longer than both MinBytes and
// the last image, by a margin that differs among replicas so that they do not all stop at once.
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

// guard runs a user's code. It keeps only the text of an error, which can itself panic.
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
