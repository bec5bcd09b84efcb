package job

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/bar/slot"
	"github.com/shardd/shardd/internal/base"
)

// Supervision is the part of a Run that watches over users' handlers.
type Supervision struct {
	// Bars says which calls must not run.
	Bars *bar.Set
	// Panics has the first panic of each handler that had any.
	Panics []Panic
	// Tally says how the handlers' runs ended.
	Tally apply.Tally

	// slot is where the worker notes each handler, for as long as it has the job. It may be nil.
	slot      atomic.Pointer[slot.Slot]
	abandoned atomic.Pointer[bar.Call]

	// These belong to the worker. lastEntry is the last that the job applies, and timer says whether operation,
	// the latest that was asked about, is a timer's handler.
	shard     *apply.Shard
	group     base.GroupID
	lastEntry base.Index
	operation string
	timer     bool
}

// Panic describes a handler's panic.
type Panic struct {
	Machine string
	Call    bar.Call
	// Cause is the text of the panic, which is users' data. Stack holds none.
	Cause, Stack string
	// Count is how often the handler panicked in the job.
	Count int
}

// NoteIn gives the job its worker's slot. The worker calls it before Run.
func (s *Supervision) NoteIn(own *slot.Slot) { s.slot.Store(own) }

// Turn returns the run of a handler that is under way, or zero. It may be called while the job is out.
func (s *Supervision) Turn() slot.Turn {
	if own := s.slot.Load(); own != nil {
		return own.Turn()
	}
	return 0
}

// CallOf returns the call of a turn, or false if that is over. It may be called while the job is out.
func (s *Supervision) CallOf(turn slot.Turn) (bar.Call, bool) {
	if own := s.slot.Load(); own != nil {
		return own.Call(turn)
	}
	return bar.Call{}, false
}

// Abandon gives up on a job that is stuck in a call. The job keeps its Shard for good, and nothing that it does may
// be used. If the handler ever returns, the job runs no other. It may be called while the job is out.
func (s *Supervision) Abandon(stuck bar.Call) { s.abandoned.Store(&stuck) }

// Abandoned returns the call that Abandon was given, or nil.
func (s *Supervision) Abandoned() *bar.Call { return s.abandoned.Load() }

// supervise puts the job's shard under supervision, until endSupervision.
func (s *Supervision) supervise(j *Run) {
	s.shard, s.group = j.Shard, j.Group
	if len(j.Entries) > 0 {
		s.lastEntry = j.Entries[len(j.Entries)-1].Index
	}
	j.Shard.Supervise((*supervisor)(s))
	j.Shard.CountIn(&s.Tally)
}

func (s *Supervision) endSupervision() {
	s.shard.Supervise(nil)
	s.shard.CountIn(nil)
	s.slot.Store(nil)
}

// supervisor is a Supervision as package apply sees it.
type supervisor Supervision

func (s *supervisor) isTimer(operation string) bool {
	if operation != s.operation {
		s.operation, s.timer = operation, s.shard.IsTimer(operation)
	}
	return s.timer
}

func (s *supervisor) Barred(space base.SpaceID, operation string, key []byte) string {
	switch {
	case s.abandoned.Load() != nil:
		return "its job was given up on"
	case s.Bars == nil:
		return ""
	default:
		return s.Bars.Refuses(space, operation, s.isTimer(operation), key)
	}
}

func (s *supervisor) Begin(space base.SpaceID, operation string, key []byte) {
	own := s.slot.Load()
	if own == nil {
		return
	}
	// A job applies its entries first, so a handler that runs before the last is applied belongs to the next.
	entry := s.shard.Applied() + 1
	if entry > s.lastEntry {
		entry = 0
	}
	own.Place(space, s.group, entry)
	own.Begin(operation, s.isTimer(operation), key)
}

func (s *supervisor) End() {
	if own := s.slot.Load(); own != nil {
		own.End()
	}
}

func (s *supervisor) Panicked(space base.SpaceID, operation string, key []byte, cause string, stack []byte) {
	if i := slices.IndexFunc(s.Panics, func(p Panic) bool { return p.Call.Operation == operation }); i >= 0 {
		s.Panics[i].Count++
		return
	}
	s.Panics = append(s.Panics, Panic{
		Machine: s.shard.Meta().Space.Machine, Call: bar.Call{Space: space, Operation: operation, Key: string(key), Timer: s.isTimer(operation)},
		Cause: cause[:min(len(cause), maxCauseBytes)], Stack: HandlerFrames(stack), Count: 1,
	})
}

// maxCauseBytes bounds how much of a panic's text is kept for the log.
const maxCauseBytes = 1 << 10

// HandlerFrames returns the frames of a stack that lie between a panic and the engine. It leaves out their
// arguments, which may be users' data.
func HandlerFrames(stack []byte) string {
	if _, below, found := bytes.Cut(stack, []byte("\npanic(")); found {
		stack = append([]byte("panic("), below...)
	}
	var frames []byte
	for line := range bytes.Lines(stack) {
		if bytes.Contains(line, []byte("/internal/apply.(*tx).call")) {
			break
		}
		// A frame has two lines: the function and its arguments, and then the file, after a tab.
		if open := bytes.LastIndexByte(line, '('); open >= 0 && line[0] != '\t' {
			line = append(line[:open:open], '\n')
		}
		frames = append(frames, line...)
	}
	return string(bytes.TrimSpace(frames))
}
