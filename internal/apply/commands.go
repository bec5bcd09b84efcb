package apply

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// Answer holds the packed results of one section, which is one client's calls in an entry or a query.
type Answer struct {
	Results []byte
	// Misrouted is set if the shard does not own some call's key.
	Misrouted bool
	Calls     int
	// Runs has the handlers that ran for traced calls and messages, in order.
	Runs []TracedRun
}

func (a *Answer) add(result wire.Result) {
	a.Results = wire.AppendResult(a.Results, result)
	a.Misrouted = a.Misrouted || result.Status == wire.WrongShard
	a.Calls++
}

// Answers holds an Answer for each section of an entry of commands. For a delta it holds none, since the leader
// that made the delta has them.
type Answers struct {
	Entry    raft.EntryID
	Sections []Answer
}

// Outcome is the result of applying a run of entries.
type Outcome struct {
	Answers []Answers
	Steps   []Step
	// Parked says why this build cannot apply the next entry, if it cannot.
	Parked string
	// Misfired is the last timer whose handler failed, if any did.
	Misfired *Misfire
}

// OrParked turns an Unusable error into the reason to park, and passes any other error on.
func (o Outcome) OrParked(err error) (Outcome, error) {
	if why, ok := errors.AsType[Unusable](err); ok {
		o.Parked, err = string(why), nil
	}
	return o, err
}

// Apply runs entries, of which none may be structural. It returns the answers to the entries from index answerFrom
// on, or no answers if that is zero. An error is a storage fault, after which the shard must not be used.
func (s *Shard) Apply(db *statedb.DB, entries []raft.Entry, answerFrom base.Index) (Outcome, error) {
	var outcome Outcome
	t := &tx{shard: s, db: db}
	for _, entry := range entries {
		s.mustFollow(entry)
		switch entry.Kind {
		case raft.EntryNoop:
		case raft.EntryConfig:
			s.meta.Config = *entry.Config
		case raft.EntryCommands:
			if err := s.prepare(db); err != nil {
				return Outcome{}, fmt.Errorf("shard %d: %w", s.meta.Group, err)
			}
			answers, err := t.applyCommands(entry, answerFrom != 0 && entry.Index >= answerFrom)
			if err != nil {
				return outcome.OrParked(err)
			}
			if answers.Entry.Index != 0 {
				outcome.Answers = append(outcome.Answers, answers)
			}
			outcome.Steps = t.endStep(outcome.Steps, entry.Index)
		default:
			outcome.Parked = fmt.Sprintf("entry %d is of kind %d, which this build does not know", entry.Index, entry.Kind)
			return outcome, nil
		}
		s.meta.Applied = entry.EntryID
		outcome.Misfired = t.misfired
	}
	s.dropOutdatedPending()
	return outcome, nil
}

// applyCommands applies an entry that holds commands or their delta. It returns no answers unless they are awaited.
// An error is Unusable, or a storage fault.
func (t *tx) applyCommands(entry raft.Entry, awaited bool) (answers Answers, _ error) {
	s := t.shard
	unusable := func(err error) error { return Unusable(fmt.Sprintf("entry %d: %v", entry.Index, err)) }
	if awaited {
		answers.Entry = entry.EntryID
	}
	s.meta.breakHold()
	if wire.IsDelta(entry.Data) {
		if err := t.applyDelta(entry.Data); err != nil {
			return answers, unusable(err)
		}
		return answers, t.storageFault(entry.Index)
	}
	commands, err := s.runnable(entry.Data)
	if err != nil {
		return answers, unusable(err)
	}
	if err := s.revive(t.db); err != nil {
		return answers, err
	}
	if awaited {
		answers.Sections = make([]Answer, len(commands.Sections))
	}
	t.runCommands(commands, s.tracer.logged(entry.EntryID), answers.Sections)
	return answers, t.storageFault(entry.Index)
}

// prepare reads what the shard must know of its stored timers and reply records before it takes an entry.
func (s *Shard) prepare(db *statedb.DB) error {
	if err := s.loadTimers(db); err != nil {
		return err
	}
	return s.countRecords(db)
}

// storageFault returns the error, if any, that the state DB has given in the course of an entry.
func (t *tx) storageFault(entry base.Index) error {
	if err := errors.Join(t.fault, t.shard.timers.err()); err != nil {
		return fmt.Errorf("shard %d, entry %d: %w", t.shard.meta.Group, entry, err)
	}
	return nil
}

func (s *Shard) mustFollow(entry raft.Entry) {
	if entry.Index != s.meta.Applied.Index+1 {
		panic(fmt.Sprintf("shard %d: entry %d of term %d applied after entry %d", s.meta.Group, entry.Index, entry.Term, s.meta.Applied.Index))
	}
}

// runnable decodes an entry and checks that this build has all of its commands, so that an entry applies whole
// or not at all. Meanwhile it has the commands' keys fetched into the processor's cache.
func (s *Shard) runnable(data []byte) (wire.Commands, error) {
	commands, err := wire.DecodeCommands(data)
	if err != nil {
		return commands, err
	}
	var op *definition.Operation
	var call wire.Call
	ahead := cache.Lookahead{Dirty: &s.dirty}
	for _, packed := range commands.Sections {
		section := wire.ReadSection(packed)
		for section.Next(&call) {
			ahead.Add(call.Key)
			op = s.operation(call.Operation, op)
			if op == nil || op.Query {
				return commands, fmt.Errorf("this node's build lacks command %q of machine %q", call.Operation, s.meta.Space.Machine)
			}
		}
		if err := section.Err(); err != nil {
			return commands, err
		}
	}
	ahead.Fetch()
	return commands, s.lackedTimer()
}

// advance takes the format and the time from the head of an entry. It reports whether timers may fire in that entry.
func (m *Meta) advance(head wire.Head) bool {
	// An upgrade entry normally raises the format first. Only a replica that an older build created just as the
	// cluster version rose can still be behind here.
	m.Format = max(m.Format, head.Format)
	if m.Frozen() || head.Unstamped() {
		return false
	}
	m.Time, m.Ahead = max(m.Time, head.Stamp), head.Ahead
	m.Horizon = max(m.Horizon, head.Horizon)
	return true
}

// latestBirth follows advance. A command's birth is the time at which its client first sent it. A birth may lie as far
// ahead of the shard's time as the horizon lies behind, which bounds how long a reply record is kept.
func (m *Meta) latestBirth(head wire.Head) base.Time { return m.Time + (head.Stamp - head.Horizon) }

func (t *tx) runCommands(commands wire.Commands, traces [][]byte, answers []Answer) {
	s := t.shard
	t.evicted, t.unstamped = false, commands.Unstamped()
	if s.meta.advance(commands.Head) {
		s.meta.NextTimer = s.timers.first().due
		t.fireTimers()
	}
	latestBirth := s.meta.latestBirth(commands.Head)
	for i, packed := range commands.Sections {
		var answer *Answer
		if answers != nil {
			answer = &answers[i]
		}
		s.tracer.beginSection(traces, i)
		s.runSection(t, wire.ReadSection(packed), latestBirth, answer)
		s.tracer.endSection(answer)
	}
	t.expireRecords()
	s.meta.followHorizon()
}

// followHorizon is called after reply records have expired. If they were over their budget, the horizon has moved
// up to the birth of the last one dropped, which is whatever its client's clock read. The first format then moves
// the shard's time up to the horizon. Later formats do not, so that a client cannot set a shard's clock.
func (m *Meta) followHorizon() {
	if m.Format < base.ClusterV2 {
		m.Time = max(m.Time, m.Horizon)
	}
}

func (s *Shard) runSection(t *tx, section wire.Section, latestBirth base.Time, answer *Answer) {
	r, past := t.find(section.Client), recall{}
	releases := r != nil && section.Empty() && s.meta.releasesReplies()
	ran, resultBytes := false, 0
	var op *definition.Operation
	var call wire.Call
	for t.fault == nil && section.Next(&call) {
		result, settled := t.admit(&call, latestBirth, &past, r)
		// Small commands can have large results, so the budgets are checked before each call.
		if resultBytes > base.MaxResultsBytes || !settled && (s.records.bytes > maxRecordsBytes || t.evicted) {
			result = wire.Result{Status: wire.Again}
		} else if !settled {
			op = s.operation(call.Operation, op)
			t.fireKeyTimers()
			if answer != nil {
				s.tracer.beginCall(answer.Calls)
			}
			result = t.runCommand(op, &call)
			s.tracer.endTurn()
			if r == nil {
				r = s.records.of(section.Client)
			}
			s.records.remember(r, call.Seq, call.Birth, result)
			ran = true
		}
		resultBytes += weight(result)
		if answer != nil {
			answer.add(result)
		}
	}
	if ran || releases {
		s.records.settle(r, section.LowWater)
	}
}

// runCommand runs a command on the key that t has begun, whose due timers have fired.
func (t *tx) runCommand(op *definition.Operation, call *wire.Call) wire.Result {
	if t.unstamped && len(t.keyTimers()) > 0 {
		return wire.Result{Status: wire.Invalid, Value: []byte(needsTime)}
	}
	if len(call.IdempotencyKey) > 0 {
		return t.runOnce(op, call)
	}
	return t.run(op, call.Argument)
}

// admit decides whether a command may run. If it may not, admit returns the command's result and true. That is so
// if the key is another shard's, if the command has run before, or if it might have run and been forgotten. records
// are the client's reply records, pending and applied, any of which may be nil.
func (t *tx) admit(call *wire.Call, latestBirth base.Time, past *recall, records ...*record) (wire.Result, bool) {
	if !t.begin(call.Key) {
		return wire.Result{Status: wire.WrongShard}, true
	}
	for _, r := range records {
		if r == nil {
			continue
		}
		if call.Seq < r.LowWater {
			return wire.Result{Status: wire.Forgotten}, true
		}
		if i, found := r.search(call.Seq); found {
			return past.result(t, r, r.Replies[i]), true
		}
	}
	if m := t.meta(); call.Birth < m.Horizon || call.Birth > latestBirth {
		// The client takes the time in the refusal as its new birth, so it must be one that the shard accepts.
		return wire.BirthRefusal(max(m.Time, m.Horizon)), true
	}
	return wire.Result{}, false
}
