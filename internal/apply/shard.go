package apply

import (
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// Shard is one replica's applied state.
type Shard struct {
	meta Meta
	// machine is nil if this build lacks it.
	machine *definition.Machine
	records records
	// dirty holds what has changed since the last call of Checkpoint, and saving holds what that call took. saving
	// shadows the state DB until Saved, so reads are right whether or not the checkpoint has been written yet.
	dirty, saving cache.Layer
	reads         cache.Reads
	tail          changes.Tail
	// written is nil unless a leader wants to know which keys the entries change.
	written *Written
	// pending is nil unless the replica has evaluated deltas that it has not yet applied.
	pending    *pending
	supervisor Supervisor
	tally      *Tally
	auditor    func(Audit)
	tracer     *tracer
	// lastField is the name in the last write of a delta. Many writes in a row are to one field of different keys, and
	// a name that they share is in the processor's cache when it is compared.
	lastField string
	// handlersRead is set if any handler of the last evaluation read its key. If none did, the next fetches no keys ahead.
	handlersRead bool
	// stepBytes is the size of the last Step's calls.
	stepBytes int
	timers    *timers
	// timerRoom is Tidying.TimerBytes.
	timerRoom int
	// sweep is how far the search for lapsed key records has got. Only the writer of the shard's checkpoints looks
	// inside it. While it is nil, the next checkpoint does not sweep.
	sweep     *statedb.Sweep
	watches   watches
	unsettled unsettled
	// fsm is used only if the machine is an FSM.
	fsm fsm
}

// New returns a shard with no reply records. machine is nil if this build lacks it, and then no command can be
// applied.
func New(meta Meta, machine *definition.Machine) *Shard {
	s := &Shard{meta: meta, machine: machine, sweep: new(statedb.Sweep)}
	s.tail.StartAfter(meta.Revision)
	return s
}

// Meta returns the state as of the last entry applied.
func (s *Shard) Meta() Meta { return s.meta }

// DirtyBytes is about the memory that the next checkpoint would free.
func (s *Shard) DirtyBytes() int {
	return s.dirty.Bytes() + s.records.dirtyBytes() + s.tail.DirtyBytes()
}

// operation looks up a command or query, and returns nil if there is none. last is the previous call's operation,
// or nil. It saves the lookup when many calls in a row are to the same one.
func (s *Shard) operation(name []byte, last *definition.Operation) *definition.Operation {
	if last != nil && last.Name == string(name) {
		return last
	}
	if s.machine == nil {
		return nil
	}
	return s.machine.Operation(name)
}
