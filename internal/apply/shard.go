package apply

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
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
	// pending is nil unless the replica has evaluated deltas that it has not yet applied.
	pending    *pending
	supervisor Supervisor
	auditor    func(Audit)
	// stepBytes is the size of the last Step's calls.
	stepBytes int
	timers    *timers
	// sweep is how far the search for lapsed key records has got. Only the writer of the shard's checkpoints looks
	// inside it. While it is nil, the next checkpoint does not sweep.
	sweep   *statedb.Sweep
	watches watches
	// fsm is used only if the machine is an FSM.
	fsm fsm
}

// New returns a shard with no reply records. machine is nil if this build lacks it, and then no command can be
// applied.
func New(meta Meta, machine *definition.Machine) *Shard {
	return &Shard{meta: meta, machine: machine, sweep: new(statedb.Sweep)}
}

// Load gives a new shard the reply records that were stored with its Meta.
func (s *Shard) Load(stored []statedb.Record) error {
	for _, r := range stored {
		record, err := wire.DecodeRecord(r.Data)
		if err != nil {
			return fmt.Errorf("shard %d: reply record of client %x: %w", s.meta.Group, r.Client, err)
		}
		s.records.add(r.Client, record)
	}
	return nil
}

// Meta returns the state as of the last entry applied.
func (s *Shard) Meta() Meta { return s.meta }

// DirtyBytes is about the memory that the next checkpoint would free.
func (s *Shard) DirtyBytes() int { return s.dirty.Bytes() }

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
