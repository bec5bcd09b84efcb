package apply

import (
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// Work is the commands that a leader wants made into one delta.
type Work struct {
	// Entry is the only place in the log at which the delta will be right.
	Entry raft.EntryID
	wire.Commands
	// Traces has the packed traces of each section, or is nil if none has any.
	Traces [][]byte
	// Begun answers the first section's first calls, if earlier deltas have taken some.
	Begun Answer
	// MaxBytes is the size of effects and answers at which the delta ends, between two handlers.
	MaxBytes int
	// WriteBytes, unless it is zero, is the most that this node has memory for one handler to write.
	WriteBytes int
	// Hurried, unless it is nil, is asked between handlers. The delta ends once it says so.
	Hurried func() bool
	// Starved is set if timers took all of the last delta. The shard's time then stands still for this one, so that
	// timers which keep setting themselves cannot hold commands up.
	Starved  bool
	Shortage Shortage
	Scratch  *Scratch
	// Directory has the spaces that messages can be sent to.
	Directory base.Directory
	Room      Room
}

// Evaluated is a delta, and what may be told once it has been applied.
type Evaluated struct {
	Delta []byte
	// Answers has one for each section that the delta finishes. Begun answers part of the next, if the delta ended there.
	Answers []Answer
	Begun   Answer
	// Starved is set if there were commands, and the delta had no room for any.
	Starved bool
	// Bytes is about the memory that is held until the delta has been applied.
	Bytes int
	// Misfired is the last timer whose handler failed, and PutOff the last whose handler could not be run.
	Misfired, PutOff *Misfire
}

// evaluation is a delta that is being made.
type evaluation struct {
	delta wire.DeltaWriter
	// answerBytes counts the results so far, which the leader holds until the delta is applied.
	answerBytes, maxBytes int
	writeBytes            int
	putOff                *Misfire
	shortage              Shortage
	hurried               func() bool
	// begun is set once a timer or a command has had its turn.
	begun bool
	// firing is the timer whose handler is running, or nil.
	firing *timer

	directory base.Directory
	room      Room
	replyLife time.Duration
}

func (e *evaluation) bytes() int { return e.delta.EffectBytes() + e.answerBytes }

// full reports whether the entry takes no more handlers. One of commands that every replica runs never is.
func (t *tx) full() bool {
	e := t.evaluation
	return e != nil && (e.bytes() >= e.maxBytes || e.begun && e.hurried != nil && e.hurried())
}

// Evaluate runs the timers that are due, and then as many of the commands as fit. It changes nothing that a query, a
// watch or a checkpoint can see.
//
// The delta must follow either the applied state or the last delta, and this build must have all the commands. An
// error is a storage fault, after which the shard must not be used.
func (s *Shard) Evaluate(db *statedb.DB, work *Work) (Evaluated, error) {
	if err := s.prepare(db); err != nil {
		return Evaluated{}, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	if s.unsettled.Term != work.Entry.Term {
		s.Lead(Leading{Term: work.Entry.Term, Clock: s.unsettled.Clock, Turn: s.unsettled.Turn})
	}
	if err := s.loadAgenda(db); err != nil {
		return Evaluated{}, err
	}
	p := s.pendingFor(work.Entry, work.Scratch)
	head, held := work.Head, p.keys.Bytes()
	if work.Starved && !head.Unstamped() {
		head.Stamp, head.Ahead = p.meta.Time, p.meta.Ahead
	}
	e := &evaluation{delta: wire.BeginDelta(p.buffer, head, p.meta.Revision), maxBytes: work.MaxBytes}
	e.shortage, e.hurried, e.writeBytes = work.Shortage, work.Hurried, work.WriteBytes
	e.directory, e.room, e.replyLife = work.Directory, work.Room, work.Stamp.Sub(work.Horizon)
	t := &tx{shard: s, db: db, evaluation: e, unstamped: head.Unstamped()}
	if p.meta.advance(head) {
		p.meta.NextTimer = t.firstTimer().due
		if !work.Starved {
			t.fireTimers()
		}
	}
	done := t.evaluateSections(work)
	s.handlersRead = t.buffer[0] != nil
	if err := t.storageFault(work.Entry.Index); err != nil {
		return Evaluated{}, err
	}
	done.Delta, done.Misfired, done.PutOff = e.delta.Bytes(), t.misfired, e.putOff
	// A log counts an entry by its length, so it gets a copy that holds no more, unless the delta is too large to copy.
	if cap(done.Delta) <= maxReusedBytes {
		p.buffer, done.Delta = done.Delta, slices.Clone(done.Delta)
	}
	done.Bytes = cap(done.Delta) + 2*e.answerBytes + max(0, p.keys.Bytes()-held)
	return done, nil
}

// pendingFor returns the pending state, moved on to the entry that is about to be evaluated.
func (s *Shard) pendingFor(entry raft.EntryID, scratch *Scratch) *pending {
	if entry.Index == s.meta.Applied.Index+1 {
		s.DropPending()
		s.pending = scratch.take()
		s.pending.meta = s.meta
	} else if s.pending == nil || s.pending.meta.Applied != (raft.EntryID{Index: entry.Index - 1, Term: entry.Term}) {
		panic(fmt.Sprintf("shard %d: entry %d of term %d is evaluated, and the one before it is neither applied nor pending",
			s.meta.Group, entry.Index, entry.Term))
	}
	s.pending.meta.Applied = entry
	// Applying a delta may have forgotten replies to keep within their budget.
	s.pending.meta.Horizon = max(s.pending.meta.Horizon, s.meta.Horizon)
	return s.pending
}

// DropPending forgets all that has been evaluated. The next delta must then follow the applied state.
func (s *Shard) DropPending() {
	s.pending.recycle()
	s.pending = nil
}

// dropOutdatedPending forgets the pending state once all its deltas have been applied, or a later leader's entry has.
func (s *Shard) dropOutdatedPending() {
	if s.pending == nil {
		return
	}
	if last := s.pending.meta.Applied; last.Index <= s.meta.Applied.Index || last.Term < s.meta.Applied.Term {
		s.DropPending()
	}
}

func (t *tx) evaluateSections(work *Work) (done Evaluated) {
	latestBirth := t.meta().latestBirth(work.Head)
	done.Answers = make([]Answer, 0, len(work.Sections))
	answer := work.Begun
	// The delta may be dropped, and then the caller goes on from its own copy.
	answer.Results = slices.Clip(answer.Results)
	for i, packed := range work.Sections {
		t.shard.tracer.beginSection(work.Traces, i)
		finished := t.evaluateSection(packed, latestBirth, &answer)
		t.shard.tracer.endSection(&answer)
		if !finished {
			if len(answer.Results) <= maxBegunBytes {
				done.Begun = answer
				done.Starved = len(done.Answers) == 0 && answer.Calls == work.Begun.Calls
				break
			}
			answer.putOffRest(packed)
		}
		done.Answers, answer = append(done.Answers, answer), Answer{}
	}
	return done
}

// maxBegunBytes bounds the results that a leader holds from one delta to the next, which no budget counts. A section
// that has more is answered as it stands, and its client sends the other calls again.
const maxBegunBytes = 64 << 10

// putOffRest answers with wire.Again the calls of a section that a does not yet cover.
func (a *Answer) putOffRest(packed []byte) {
	var call wire.Call
	for section, i := wire.ReadSection(packed), 0; section.Next(&call); i++ {
		if i == a.Calls {
			a.add(wire.Result{Status: wire.Again})
		}
	}
}

// evaluateSection runs the calls that answer does not yet cover. It reports whether the delta had room for them all.
func (t *tx) evaluateSection(packed []byte, latestBirth base.Time, answer *Answer) bool {
	if t.full() {
		return false
	}
	section := wire.ReadSection(packed)
	var call wire.Call
	for range answer.Calls {
		section.Next(&call)
	}
	if t.shard.handlersRead {
		t.shard.lookAhead(section)
	}
	applied, pending := t.find(section.Client), t.shard.pending.recordOf(section.Client)
	if applied != nil && answer.Calls == 0 && section.Empty() && t.meta().releasesReplies() {
		t.evaluation.delta.Client(section.Client, section.LowWater)
	}
	var past recall
	var op *definition.Operation
	ran := false
	for t.fault == nil && section.Next(&call) {
		if t.full() {
			return false
		}
		var result wire.Result
		settled := true
		switch {
		case len(answer.Results) > base.MaxResultsBytes:
			result = wire.Result{Status: wire.Again}
		case wire.BuiltIn(call.Operation) && wire.ForNodes(call.Operation):
			result = t.runForNode(&call)
		default:
			result, settled = t.admit(&call, latestBirth, &past, pending, applied)
		}
		if !settled {
			if !t.fireKeyTimers() {
				return false
			}
			op = t.shard.operation(call.Operation, op)
			t.shard.tracer.beginCall(answer.Calls)
			result = t.evaluateCall(op, &call)
			t.shard.tracer.endTurn()
		}
		// A call that lacked room is not recorded, so that it runs when it comes again.
		if !settled && result.Status != wire.Again {
			if !ran {
				t.evaluation.delta.Client(section.Client, section.LowWater)
				pending.LowWater, ran = max(pending.LowWater, section.LowWater), true
			}
			t.evaluation.delta.Reply(call.Seq, call.Birth, result)
			pending.insert(call.Seq, result)
		}
		answer.add(result)
		t.evaluation.begun = true
		t.evaluation.answerBytes += len(result.Value)
	}
	return true
}

// evaluateCall runs a client's command on the key that t has begun, whose due timers have fired. op is nil for a
// built-in one.
func (t *tx) evaluateCall(op *definition.Operation, call *wire.Call) wire.Result {
	switch {
	case op == nil:
		return t.runForClient(call)
	case t.lockedOut(false):
		return wire.Waited(wire.AwaitsLock, lockWait)
	default:
		return t.runCommand(op, call)
	}
}

// lookAhead has the keys of a section's calls fetched into the processor's cache.
func (s *Shard) lookAhead(section wire.Section) {
	ahead := cache.Lookahead{Dirty: &s.dirty}
	var call wire.Call
	for section.Next(&call) {
		ahead.Add(call.Key)
	}
	ahead.Fetch()
}
