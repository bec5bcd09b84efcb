package apply

import (
	"fmt"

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
	// dirty is what changed since the last Checkpoint. saving is what that took: it shadows the
	// state DB until Saved, so reads are right whether or not the write has landed.
	dirty, saving layer
	cache         readCache
	// stepBytes is the size of the last Step's calls.
	stepBytes int
	timers    *timers
	// sweep belongs to whoever writes the shard's checkpoints.
	sweep *statedb.Sweep
	// watched is the keys that calls are waiting for here.
	watched map[string]struct{}
	// fsm is unused unless the machine is one.
	fsm fsm
}

// New returns a shard with no reply records. machine may be nil, and then no command applies.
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
func (s *Shard) DirtyBytes() int { return s.dirty.bytes }

// operation looks up a command or query, or returns nil. last saves the lookup in a run of calls
// to one operation.
func (s *Shard) operation(name []byte, last *definition.Operation) *definition.Operation {
	if last != nil && last.Name == string(name) {
		return last
	}
	if s.machine == nil {
		return nil
	}
	return s.machine.Operation(name)
}
