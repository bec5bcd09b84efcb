package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// Leading is a replica's role, as a job has it. The zero value is that of any replica but the leader.
type Leading struct {
	Term  base.Term
	Clock agenda.Clock
	// Turn is for how long a key that has been unlocked is kept for the calls that waited for it.
	Turn time.Duration
}

// unsettled is what a replica has in memory of its shard's work with other keys. None of it is replicated.
type unsettled struct {
	Leading
	// agenda is nil until it is needed. A leader's is complete, and any other has only the locks.
	agenda *agenda.Agenda
	lines  lines
}

// Lead comes before all else in a job.
func (s *Shard) Lead(l Leading) {
	if l.Term != s.unsettled.Term {
		s.dropAgenda()
	}
	s.unsettled.Leading = l
	if a := s.unsettled.agenda; a != nil {
		a.SetClock(l.Clock)
	}
}

// dropAgenda follows any change to the key records that is not a delta's.
func (s *Shard) dropAgenda() { s.unsettled = unsettled{Leading: s.unsettled.Leading} }

// hasAgenda reports whether the shard is of a kind that can have one.
func (m Meta) hasAgenda() bool { return m.RunsOnce() && !m.Loading.Closed }

// LacksAgenda reports whether a leader in that term needs a job in order to know what errands it has.
func (s *Shard) LacksAgenda(term base.Term) bool {
	return s.meta.hasAgenda() && (s.unsettled.agenda == nil || s.unsettled.Term != term)
}

// loadAgenda reads the agenda in, unless it is there. An error is a storage fault.
func (s *Shard) loadAgenda(db *statedb.DB) error {
	if s.unsettled.agenda != nil || !s.meta.hasAgenda() {
		return nil
	}
	a := agenda.New(s.meta.Space, s.unsettled.Clock)
	var malformed error
	note := func(r agenda.Record) bool {
		malformed = errors.Join(malformed, a.Note(r))
		return malformed == nil
	}
	err := s.eachRecord(db, wire.LockRecord, note)
	if err == nil && s.unsettled.Term != 0 {
		err = s.eachRecord(db, wire.OutboxRecord, note)
	}
	if err := errors.Join(err, malformed); err != nil {
		return fmt.Errorf("shard %d, reading its locks and outboxes: %w", s.meta.Group, err)
	}
	s.unsettled.agenda = a
	return nil
}

// eachRecord passes visit the shard's applied records of one kind, in order, until it returns false.
func (s *Shard) eachRecord(db *statedb.DB, kind *wire.KeyRecordKind, visit func(agenda.Record) bool) error {
	space, unsaved, more := s.meta.Space, s.unsavedRecords(kind), true
	pass := func(r statedb.KeyRecord) {
		more = more && (r.Time == 0 || visit(agenda.Record{Kind: kind, Key: space.Key(r.Position), Name: r.Name, Time: r.Time, Value: r.Value}))
	}
	err := db.KeyRecords(kind, space.ID, s.meta.Span, func(stored statedb.KeyRecord) bool {
		hidden := false
		for ; len(unsaved) > 0 && compareRecords(unsaved[0], stored) <= 0; unsaved = unsaved[1:] {
			hidden = compareRecords(unsaved[0], stored) == 0
			pass(unsaved[0])
		}
		if !hidden {
			pass(stored)
		}
		return more
	})
	for _, r := range unsaved {
		pass(r)
	}
	return err
}

// unsavedRecords returns, in order, the changes to records of one kind that the state DB may lack.
func (s *Shard) unsavedRecords(kind *wire.KeyRecordKind) (records []statedb.KeyRecord) {
	for _, layer := range [...]*cache.Layer{&s.dirty, &s.saving} {
		for id, r := range layer.KeyRecords() { // unordered: they are sorted next
			if id.Kind != kind {
				continue
			}
			if position := s.meta.Space.Position(id.Key); s.meta.Span.Contains(position) {
				records = append(records, statedb.KeyRecord{Position: position, Name: id.Name, Time: r.Time, Value: r.Value})
			}
		}
	}
	slices.SortStableFunc(records, compareRecords)
	return slices.CompactFunc(records, func(a, b statedb.KeyRecord) bool { return compareRecords(a, b) == 0 })
}

func compareRecords(a, b statedb.KeyRecord) int {
	return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Name, b.Name))
}

// noteBetweenKeys follows a delta's change to a record of a message or a transaction.
func (t *tx) noteBetweenKeys(id cache.KeyRecordID, record cache.KeyRecord) {
	s := t.shard
	s.meta.Blank = s.meta.Blank && id.Kind != wire.LockRecord // An intent holds values as its leader stores them.
	u := &s.unsettled
	if u.agenda == nil || u.Term == 0 && id.Kind != wire.LockRecord {
		return
	}
	err := u.agenda.Note(agenda.Record{Kind: id.Kind, Key: id.Key, Name: id.Name, Time: record.Time, Value: record.Value})
	if err != nil {
		t.fault = errors.Join(t.fault, fmt.Errorf("a %s does not decode: %w", id.Kind.Noun, err))
	}
	if record.Time != 0 {
		return
	}
	unlocked := id.Kind == wire.LockRecord && id.Name == wire.LockName
	if unlocked {
		u.lines.released(id.Key, s.meta.Time.Add(u.Turn))
	}
	if unlocked || id.Kind == wire.OutboxRecord {
		s.watches.noticeFreed(id.Key)
	}
}

// Errands is what a leader has to do with other keys.
type Errands struct {
	Due []agenda.Errand
	// Of stays the same for as long as the errands that were due earlier are still wanted. It is only to be compared.
	Of *agenda.Agenda
	// Next is the reading of Clock.Elapsed at which to look again, if More is set.
	Next time.Duration
	More bool

	// Backlog is that of the shard at Epoch.
	Backlog *pb.Backlog
	Epoch   base.Epoch
	// Waiting counts the messages in outboxes.
	Waiting int
}

// Errands takes back those that have ended, and returns those that are due. An error is a storage fault.
func (s *Shard) Errands(db *statedb.DB, ended []agenda.Ending) (Errands, error) {
	if s.unsettled.Term == 0 || !s.meta.hasAgenda() {
		return Errands{}, nil
	}
	if err := s.loadAgenda(db); err != nil {
		return Errands{}, err
	}
	a := s.unsettled.agenda
	for _, e := range ended {
		a.Ended(e)
	}
	e := Errands{Of: a, Epoch: s.meta.Epoch, Backlog: a.Backlog(s.meta.Sealed), Waiting: a.Waiting()}
	if s.meta.Frozen() {
		return e, nil // It would take no report.
	}
	var fault error
	if next, found := a.Next(); found && next <= s.unsettled.Clock.Elapsed {
		t := &tx{shard: s, db: db}
		e.Due = a.Take(agenda.Applied{Time: s.meta.Time, Message: t.waitingMessage})
		fault = t.storageFault(s.meta.Applied.Index)
	}
	e.Next, e.More = a.Next()
	return e, fault
}

// AgendaBytes is about the memory that the shard's locks and its outboxes take.
func (s *Shard) AgendaBytes() (locks, outboxes int) {
	if a := s.unsettled.agenda; a != nil {
		return a.LockBytes(), a.OutboxBytes()
	}
	return 0, 0
}

// Decisions is agenda.Agenda.Decisions. It has nothing to say while the shard lacks its agenda.
func (s *Shard) Decisions() (committed [][]byte, homes []uint64) {
	if a := s.unsettled.agenda; a != nil {
		return a.Decisions()
	}
	return nil, nil
}
