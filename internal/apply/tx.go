package apply

import (
	"errors"
	"fmt"
	"iter"
	"runtime/debug"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// errUnwind is what a tx panics with to get out of a handler. The reason is in the tx's field invalid or fault.
var errUnwind = errors.New("the call cannot go on")

// tx is the definition.Store that handlers are given, and is reused for one call after another. A command's writes
// stay in it until the handler has succeeded, so a failed command is undone by just dropping them.
type tx struct {
	shard *Shard
	db    *statedb.DB
	// evaluation is nil unless a leader is making a delta.
	evaluation *evaluation
	// clock is the node's time, for queries. Commands leave it zero.
	clock base.Time
	// unstamped is set while the entry being applied carries no time, because its leader could not trust its clock.
	unstamped bool
	// reads is nil for commands, whose keys go to the write-back layer, and for scans, which would flood it.
	reads *cache.Reads

	key      []byte
	position []byte
	query    bool
	writes   cache.Change
	// written counts the bytes of the command's writes, and count the writes.
	written, count int
	deleted        bool
	timers         []timer
	mail           mail
	// intent is nil unless the call is part of a transaction.
	intent *intent

	// touched is set once the call has reached an FSM's instance. evicted is set once a call has left that
	// instance in doubt, so that it was dropped.
	touched, evicted bool

	// misfired is kept over all calls, and goes into the Outcome.
	misfired *Misfire

	// levels holds the key's changes in each layer, newest first. It is nil until a read needs them, and buffer
	// backs it.
	levels []*cache.Change
	buffer [4]*cache.Change

	// calls holds the traces of the entry's handlers so far, and goes into its Step.
	calls []byte
	// packed is scratch space for a change.
	packed []byte

	// invalid says which limit the call passed, and fault which storage failure it met. Either overrides
	// whatever the handler then returns.
	invalid string
	fault   error
}

// begin makes key the key of the next call, and reports whether the shard owns it.
func (t *tx) begin(key []byte) bool {
	t.key, t.levels = key, nil
	t.position = t.shard.meta.Space.AppendPosition(t.position[:0], key)
	span := t.shard.meta.Span
	return !t.shard.meta.Frozen() && string(t.position) >= string(span.Start) && (span.End == "" || string(t.position) < string(span.End))
}

// run is runHandler, unless the call is barred.
func (t *tx) run(op *definition.Operation, argument []byte) wire.Result {
	if why := t.barred(op.Name, op.Query); why != "" {
		t.shard.countRun(op, wire.Invalid)
		return wire.Result{Status: wire.Invalid, Value: []byte(why)}
	}
	return t.runHandler(op, argument)
}

// runHandler calls op on the key, and keeps its writes if it succeeds. The caller checks t.fault.
func (t *tx) runHandler(op *definition.Operation, argument []byte) wire.Result {
	t.prepare(op)
	traced := t.shard.tracer.active()
	if traced {
		t.shard.tracer.beginRun(op, t.evaluation != nil)
	}
	result := abridged(t.callAudited(op, argument))
	if len(result.Value) > base.MaxValueBytes {
		t.invalid = fmt.Sprintf("its result is %d bytes, over the limit of %d", len(result.Value), base.MaxValueBytes)
	}
	if t.invalid != "" {
		result = abridged(wire.Result{Status: wire.Invalid, Value: fmt.Appendf(nil, "%s: %s", op.Name, t.invalid)})
	}
	if result.Status == wire.OK && t.lacksRoom() {
		result = wire.NoRoom(t.evaluation.shortage.Why)
	}
	if result.Status == wire.OK {
		t.checkOutbox()
	}
	if t.mail.obstacle != "" {
		result = wire.Waited(wire.AwaitsOutbox, outboxWait)
	} else if result.Status == wire.Waiting {
		result = wire.Waited(t.seenRevision(), t.waitFor(result.Until()))
	}
	t.digestCall(op, result)
	t.shard.countRun(op, result.Status)
	if t.touched {
		t.journal(op, argument, result)
	}
	if result.Status == wire.OK {
		t.keepEffects(op.Name)
	}
	t.resetWrites()
	if traced {
		t.shard.tracer.endRun(result)
	}
	return result
}

// keepEffects keeps all that a handler which has succeeded did.
func (t *tx) keepEffects(operation string) {
	if t.intent != nil {
		t.intend(operation)
		return
	}
	if t.wrote() {
		t.keep(operation)
	}
	t.keepTimers()
	for _, m := range t.mail.sent {
		t.post(m)
	}
}

// prepare readies t for a run of op.
func (t *tx) prepare(op *definition.Operation) {
	t.query, t.written, t.count, t.deleted, t.invalid = op.Query, 0, 0, false, ""
	t.mail.obstacle = ""
	if t.intent != nil {
		t.written = t.intent.earlierBytes // They will all be applied in one entry.
	}
}

// wrote reports whether the running command has written a field.
func (t *tx) wrote() bool { return t.writes.Cleared || !t.writes.Fields.Empty() }

func (t *tx) resetWrites() {
	t.writes.Cleared, t.timers, t.mail.sent = false, t.timers[:0], nil
	t.writes.Fields.Reset()
}

func (t *tx) call(op *definition.Operation, argument []byte) (result wire.Result) {
	supervisor, space := t.shard.supervisor, t.shard.meta.Space.ID
	if supervisor != nil {
		supervisor.Begin(space, op.Name, t.key)
		defer supervisor.End()
	}
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		result = wire.Result{Status: wire.Panicked, Value: fmt.Append(nil, cause)}
		// A tx that unwinds its handler has its own reason to give.
		if supervisor != nil && t.invalid == "" && t.fault == nil {
			supervisor.Panicked(space, op.Name, t.key, string(result.Value), debug.Stack())
		}
	}()
	return op.Run(t, argument)
}

// keep gives the command's writes their revision, and keeps them. A key exists only while it has a field.
func (t *tx) keep(operation string) {
	m := t.meta()
	m.Revision++
	t.writes.Revision = m.Revision
	if t.deleted && !t.hasFields() {
		t.writes.Revision = 0
	}
	t.putWrites(operation, 0)
}

func (t *tx) stored() statedb.Key {
	return statedb.Key{Space: t.shard.meta.Space.ID, Position: base.Position(t.position)}
}

// changes returns the key's changes, starting with the running command's.
func (t *tx) changes() []*cache.Change {
	if t.levels == nil {
		t.levels = append(t.buffer[:0], &t.writes)
		if c := t.intent.written(); c != nil {
			t.levels = append(t.levels, c)
		}
		for _, l := range t.layers(new([3]*cache.Layer)) {
			if c := l.Find(t.key); c != nil {
				t.levels = append(t.levels, c)
			}
		}
	}
	return t.levels
}

// check unwinds the handler if storage has failed.
func (t *tx) check(err error) {
	if t.fault == nil {
		t.fault = err
	}
	if t.fault != nil {
		panic(errUnwind)
	}
}

func (t *tx) refuse(format string, args ...any) {
	t.invalid = fmt.Sprintf(format, args...)
	panic(errUnwind)
}

func (t *tx) Key() string                 { return string(t.key) }
func (t *tx) Version() base.Version       { return t.shard.meta.Version }
func (t *tx) NextRevision() base.Revision { return t.meta().Revision + 1 }

// needsTime is the error for a command that reads the time or depends on it, in an entry that carries no time.
const needsTime = "it needs the time, and the shard's node has heard no other node since it started, " +
	"so it cannot tell whether its clock is right: start another"

func (t *tx) Now() base.Time {
	if t.unstamped {
		t.refuse(needsTime)
	}
	return max(t.meta().Time, t.clock)
}

func (t *tx) Revision() base.Revision {
	revision, err := t.revision()
	t.check(err)
	return revision
}

func (t *tx) revision() (base.Revision, error) {
	if earlier := t.changes()[1:]; len(earlier) > 0 {
		return earlier[0].Revision, nil
	}
	if revision, known := t.reads.Revision(t.key); known {
		return revision, nil
	}
	revision, err := t.db.Revision(t.stored())
	if err == nil {
		t.reads.KeepRevision(t.key, revision)
	}
	return revision, err
}

func (t *tx) Get(name string) ([]byte, bool) {
	for _, c := range t.changes() {
		if f, found := c.Fields.Get(name); found || c.Cleared {
			return f.Value, f.Value != nil
		}
	}
	if f, known := t.reads.Field(t.key, name); known {
		return f.Value, f.Value != nil
	}
	value, found, err := t.db.Field(t.stored(), name)
	t.check(err)
	t.reads.KeepField(t.key, cache.Field{Name: name, Value: value})
	return value, found
}

func (t *tx) Range(from, to string, descending bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if to == "" || from < to {
			t.walk(cache.Window{From: from, To: to, Descending: descending}, yield)
			t.check(nil)
		}
	}
}

func (t *tx) Set(name string, value []byte) { t.write(cache.Field{Name: name, Value: nonNil(value)}) }

func (t *tx) Delete(name string) {
	t.write(cache.Field{Name: name})
	t.deleted = true
}

func (t *tx) DeleteKey() {
	t.mustBeCommand()
	t.writes.Fields.Reset()
	t.writes.Cleared, t.deleted, t.timers = true, true, t.timers[:0]
}

func (t *tx) write(f cache.Field) {
	t.mustBeCommand()
	if len(f.Name) > base.MaxKeyBytes {
		t.refuse("a field's name and table key are %d bytes, over the limit of %d", len(f.Name), base.MaxKeyBytes)
	}
	t.spend(len(f.Name) + len(f.Value))
	t.count++
	if t.count > base.MaxWrites && t.evaluation != nil {
		t.refuse("it sets or deletes fields more than the limit of %d times for one command", base.MaxWrites)
	}
	t.writes.Fields.Put(f)
}

// spend counts bytes that the command writes or sends.
func (t *tx) spend(bytes int) {
	t.written += bytes
	if t.written > base.MaxWriteBytes {
		t.refuse("it writes more than the limit of %d bytes for one command", base.MaxWriteBytes)
	}
	if e := t.evaluation; e != nil && e.writeBytes != 0 && t.written > e.writeBytes {
		t.refuse("it writes more than the %d bytes that its leader's memory allows one command: give the nodes more with --memory", e.writeBytes)
	}
}

func (t *tx) mustBeCommand() {
	if t.query {
		t.refuse("a query cannot write")
	}
}

// nonNil turns a nil value into an empty one, since a nil value in a field means a deletion.
func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}
