package agenda

import (
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// These are about the memory that a lock, a record and each key in one take, with their errands. Keys come on top.
const (
	lockMemory    = 320
	recordMemory  = 320
	addressMemory = 256
)

// transactions is the part of an agenda that follows wire.LockRecord.
type transactions struct {
	locks   map[string]*heldLock
	records map[recordID]*record
	bytes   int
}

// Lock is a key's lock, and what is known of its intents without reading them.
type Lock struct {
	wire.Lock
	// Later counts the intents after the first.
	Later int
	// Writes is set if any intent has an effect.
	Writes bool
}

type heldLock struct {
	Lock
	key  string
	task Task
	// since is when the agenda first had it.
	since time.Duration
}

func (l *heldLock) memory() int { return lockMemory + len(l.key) + len(l.Home.Key) }

type recordID struct {
	key string
	id  base.TransactionID
}

type record struct {
	recordID
	task     Task
	decision pb.Decision
	expires  base.Time
	keys     []base.Address
	memory   int
}

// Lock returns a key's lock, which the caller must not change, or nil.
func (a *Agenda) Lock(key []byte) *Lock {
	if a != nil && len(a.transactions.locks) > 0 {
		if l := a.transactions.locks[string(key)]; l != nil {
			return &l.Lock
		}
	}
	return nil
}

// Recorded reports whether a transaction has its record at key.
func (a *Agenda) Recorded(key string, id base.TransactionID) bool {
	return a.transactions.records[recordID{key, id}] != nil
}

// FirstWritten returns the first position in span whose key is wanted and has intents. The span's start counts only
// if its lock was taken no later than at that revision, so that a scan gets past a key that is locked again and again.
func (a *Agenda) FirstWritten(span, wanted base.Span, takenBy base.Revision) (first base.Position, found bool) {
	for key, l := range a.transactions.locks { // unordered: only the lowest counts
		if !l.Writes || !wanted.Contains(base.Position(key)) {
			continue
		}
		position := a.space.Position(key)
		if span.Contains(position) && (!found || position < first) && (position != span.Start || l.Taken <= takenBy) {
			first, found = position, true
		}
	}
	return first, found
}

// AnyWritten reports whether a wanted key has intents, under a lock that was taken no later than at that revision.
func (a *Agenda) AnyWritten(wanted base.Span, takenBy base.Revision) bool {
	for key, l := range a.transactions.locks { // unordered: any will do
		if l.Writes && l.Taken <= takenBy && wanted.Contains(base.Position(key)) {
			return true
		}
	}
	return false
}

// LockBytes is about the memory that locks and records take.
func (a *Agenda) LockBytes() int { return a.transactions.bytes }

// Decisions returns what a backup needs in order to resolve locks: the transactions that have committed here, and the
// spaces that hold the records for the locks here.
func (a *Agenda) Decisions() (committed [][]byte, homes []uint64) {
	for _, r := range a.transactions.records { // unordered: they are sorted next
		if r.decision == wire.Committed {
			committed = append(committed, slices.Clone(r.id[:]))
		}
	}
	slices.SortFunc(committed, slices.Compare)
	return committed, a.homes(func(*heldLock) bool { return true })
}

// homes returns the other spaces that hold the records for the locks that match.
func (a *Agenda) homes(match func(*heldLock) bool) []uint64 {
	spaces := map[uint64]bool{}
	for _, l := range a.transactions.locks { // unordered: they are sorted next
		if l.Decision == wire.Pending && l.Home.Space != a.space.ID && match(l) {
			spaces[uint64(l.Home.Space)] = true
		}
	}
	return slices.Sorted(maps.Keys(spaces))
}

// noteLockRecord counts on a lock coming before its later intents, as it does both in a delta and in order of name.
func (a *Agenda) noteLockRecord(r Record) error {
	if id, isRecord := wire.TransactionOf(r.Name); isRecord {
		return a.noteRecord(recordID{r.Key, id}, r)
	}
	if r.Name == wire.LockName {
		return a.noteLock(r)
	}
	if l := a.transactions.locks[r.Key]; l != nil && r.Time != 0 && wire.IsIntent(r.Name) {
		l.Later++
		l.Writes = true
	}
	return nil
}

func (a *Agenda) noteLock(r Record) error {
	ts := &a.transactions
	if old := ts.locks[r.Key]; old != nil {
		ts.bytes -= old.memory()
		a.remove(&old.task)
		delete(ts.locks, r.Key)
	}
	if r.Time == 0 {
		return nil
	}
	lock, intent, err := wire.DecodeLock(r.Value)
	if err != nil {
		return err
	}
	l := &heldLock{Lock: Lock{Lock: lock, Writes: len(intent) > 0}, key: r.Key, since: a.clock.Elapsed}
	if ts.locks == nil {
		ts.locks = map[string]*heldLock{}
	}
	ts.locks[r.Key] = l
	ts.bytes += l.memory()
	// The decision itself releases the home's lock.
	if l.Home != a.address(r.Key) {
		l.task = Task{owner: a, subject: l}
		a.changed(&l.task)
	}
	return nil
}

// wait lets most locks be resolved by their home, unasked.
func (l *heldLock) wait(clock Clock) time.Duration {
	if l.Decision != wire.Pending {
		return 0
	}
	return clock.Timeout
}

func (l *heldLock) errand(a *Agenda, _ Applied) Errand {
	about, own := &pb.Errand{Transaction: slices.Clone(l.ID[:]), Decision: l.Decision}, a.address(l.key)
	if l.Decision != wire.Pending {
		return Errand{To: []base.Address{own}, Operation: wire.OpResolve, Argument: wire.Encode(about)}
	}
	return Errand{
		To: []base.Address{l.Home}, Operation: wire.OpAsk, Argument: wire.Encode(about),
		From: own, Then: wire.OpResolve, Report: about,
	}
}

func (a *Agenda) noteRecord(id recordID, change Record) error {
	ts := &a.transactions
	r := ts.records[id]
	if r != nil {
		ts.bytes -= r.memory
	}
	if change.Time == 0 {
		if r != nil {
			a.remove(&r.task)
			delete(ts.records, id)
		}
		return nil
	}
	var stored pb.TransactionRecord
	if err := stored.UnmarshalVT(change.Value); err != nil {
		return err
	}
	if r == nil {
		r = &record{recordID: id}
		r.task = Task{owner: a, subject: r}
		if ts.records == nil {
			ts.records = map[recordID]*record{}
		}
		ts.records[id] = r
	}
	r.decision, r.expires, r.keys, r.memory = stored.GetDecision(), change.Time, nil, recordMemory+len(id.key)
	for _, key := range stored.GetKeys() {
		r.keys = append(r.keys, wire.AddressOf(key))
		r.memory += addressMemory + len(key.GetKey())
	}
	ts.bytes += r.memory
	a.changed(&r.task)
	return nil
}

func (r *record) wait(clock Clock) time.Duration {
	if r.decision != wire.Pending {
		return 0
	}
	return min(r.expires.Sub(clock.Now), base.TransactionLease)
}

// errand has a pending record expire if its time has come. It resolves a decided one's locks, and only then has it deleted.
func (r *record) errand(a *Agenda, _ Applied) Errand {
	about, own := &pb.Errand{Transaction: slices.Clone(r.id[:]), Decision: r.decision}, a.address(r.key)
	if r.decision == wire.Pending {
		return Errand{To: []base.Address{own}, Operation: wire.OpAsk, Argument: wire.Encode(about)}
	}
	return Errand{
		To: r.keys, Operation: wire.OpResolve, Argument: wire.Encode(about),
		From: own, Then: wire.OpForget, Report: about, Unhurried: true,
	}
}
